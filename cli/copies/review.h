/* What the user does with a copy: picks it, applies it or discards it, and is asked which when a
 * command ends. */
#pragma once

#include "sandbox-glue/copy/copy.h"

/* Opens the copy of that name, or with NULL the only one of the project that we are in. */
struct copy *review_choose(const char *name, struct error *error);

/* To the working tree, or else to a branch. */
MUST_CHECK bool review_apply(struct copy *copy, const char *branch, struct error *error);
MUST_CHECK bool review_discard(const struct copy *copy, struct error *error);

/* Shows what changed. On a terminal it then asks; elsewhere it prints the commands. */
void review_after_command(const char *name);
