#include <errno.h>
#include <stdio.h>

#include "base/file.h"
#include "ca/authority.h"
#include "ca/roots.h"
#include "cli/commands/commands.h"
#include "cli/common/daemon.h"
#include "cli/output/terminal.h"
#include "proxy/ipc/control.h"
#include "state/folder.h"

static bool replace_authority(struct error *error)
{
    CLEANUP(roots_free) struct roots roots = {0};
    AUTO_CONFIG *config = config_load(error);
    AUTO_FD lock = config && roots_load(&roots, config, error) ? state_lock(error) : -1;
    return lock >= 0 && authority_replace(buf_view(&roots.pem), error);
}

static bool rotate_ca(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    bool agreed = true;
    if (terminal_is_interactive() && !flag_given(arguments, "--yes") &&
        !ask_yes_no("Replace the CA? What is running now will have to be restarted.", false,
                    &agreed, error))
        return false;
    if (!agreed) {
        puts("Nothing was changed.");
        return true;
    }

    AUTO_FD turn = state_await_turn(error);
    if (turn < 0 || !replace_authority(error))
        return false;
    if (!control_call(CONTROL_RELOAD_CA, NULL, NULL, error) && error->number != ESRCH)
        return fail_in(error, "the new CA is saved, but may not be in force yet");

    printf("The CA is new: %s\nClients of the shared listener must load %s again.\n",
           state_path(STATE_CA_CERTIFICATE), state_path(STATE_BUNDLE));
    daemon_name_sandboxes(
        "These sandboxes trust only the old CA and need a restart. Their open connections go on.\n"
        "Run the command again; for a named one, `hermes-egress sandbox stop NAME` first:");
    return true;
}

const struct command rotate_ca_command = {
    "rotate-ca",
    .summary = "Replace the certificate authority, without a restart of the daemon",
    .example = "hermes-egress rotate-ca --yes",
    .flags = (const struct flag[]){{"--yes", "-y", NULL, "do not ask"}, {0}},
    .run = rotate_ca,
};
