#include <errno.h>
#include <stdio.h>

#include "cli/commands/commands.h"
#include "cli/common/daemon.h"
#include "state/daemon_lock.h"
#include "state/folder.h"

static bool reload(UNUSED const struct arguments *arguments, UNUSED int *exit_code,
                   struct error *error)
{
    AUTO_FD turn = daemon_lock_holder() ? state_await_turn(error) : -1;
    if (!daemon_reload(false, error))
        return error->number != ESRCH && fail_in(error, "the old config stays in force");
    puts("The config and the keys are reloaded.");
    return true;
}

const struct command reload_command = {
    "reload",
    .summary = "Read the config and the keys again, without dropping a connection",
    .example = "hermes-egress reload",
    .run = reload,
};
