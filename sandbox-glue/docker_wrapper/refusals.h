/* Hermes drops what the wrapper says when its `run` or its first `exec` fails. So each refusal is
 * kept for `doctor`, until a call of the same kind succeeds. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

/* The file that keeps a refusal. `kind` is what has to succeed, such as "run". */
char *refusal_path(const char *kind);
char *refusal_path_of_sandbox(const char *sandbox);

/* With a NULL path, it is only noted as the last one. */
void refusal_keep(const char *path, const struct error *refusal);

/* Adds the path of each that is kept. */
void refusals_list(struct strvec *out);
void refusals_dismiss(void);
