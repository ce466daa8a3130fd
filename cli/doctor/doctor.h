/* The checks that `doctor` makes, and how each reports its result. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"
#include "cli/common/command.h"
#include "proxy/loader/snapshot.h"

MUST_CHECK bool doctor_run(const struct arguments *arguments, int *exit_code, struct error *error);

/* Prints one finding, and counts the failures. `error` is read only if it did not pass. */
bool doctor_note(bool passed, const char *what, const struct error *error);

/* Prints what is neither a pass nor a failure. */
__attribute__((format(printf, 1, 2))) void doctor_remark(const char *format, ...);

/* Says whether Hermes is set to use the wrapper. */
bool doctor_check_hermes(const struct variables *shell);

/* Tries sandboxes of the kind that `run` would make, or that Hermes does if `serves_hermes`.
 * `serving` is NULL unless the daemon runs; `image` may be NULL. */
void doctor_check_sandboxes(const struct config *config, const struct snapshot *serving,
                            bool serves_hermes, const char *image);

/* Proves the boundary from inside a sandbox, with a state, a daemon, a key and a provider that are
 * all its own. `flags` are for `run`; `engine` may be NULL. */
void doctor_prove(const char *engine, strv flags);

/* Runs the helper's probe with the present config, and gives its report. */
MUST_CHECK bool doctor_probe(strv flags, struct buf *report, struct error *error);
