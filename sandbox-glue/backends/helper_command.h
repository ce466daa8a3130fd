/* Runs the user's command through the helper, at the other end of a program such as ssh or bwrap.
 */
#pragma once

#include "base/process.h"
#include "sandbox-glue/backends/backend.h"

struct helper_command {
    const struct plan *plan;
    struct registration *sandbox;
    const struct admitted *admitted;
    strv defaults;      /* NAME=VALUE, under the user's own */
    const char *folder; /* to start in; NULL leaves that to a remote sandbox's plan */
    strv command;       /* with a NULL `admitted`, where the helper has the variables already */

    /* What a remote sandbox has to show before the command starts. */
    enum { NETWORK_ANY, NETWORK_OUT_OF_REACH, NETWORK_BLOCKED } network;
};

bool helper_command_wants_terminal(void);

/* `client` is an engine's, and runs the helper's `session` in a container. */
MUST_CHECK bool helper_command_run_attached(const struct helper_command *job, struct child client,
                                            int *exit_code, struct error *error);

/* `launcher` ends with the command that starts a sandbox on this machine, in which the link's
 * folder is mounted. Our own command is appended, and nothing of our environment but `kept` goes
 * along. */
MUST_CHECK bool helper_command_run_local(const struct helper_command *job, strv launcher, strv kept,
                                         int *exit_code, struct error *error);

/* `prefix` runs the command that is appended to it somewhere else. */
MUST_CHECK bool helper_command_run_remote(const struct helper_command *job, strv prefix,
                                          int *exit_code, struct error *error);

/* `adapter` makes a sandbox and starts the helper's `session` there, as bootstrap_await() expects.
 * It gets the time to clear that away, and a failure to is ours. */
MUST_CHECK bool helper_command_run_adapter(const struct helper_command *job, strv adapter,
                                           int *exit_code, struct error *error);
