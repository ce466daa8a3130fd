#include <stdio.h>

#include "base/json.h"
#include "cli/commands/commands.h"
#include "cli/common/daemon.h"
#include "proxy/ipc/status.h"
#include "state/daemon_lock.h"

static bool stop(UNUSED const struct arguments *arguments, UNUSED int *exit_code,
                 struct error *error)
{
    bool was_running = daemon_lock_holder();
    AUTO_JSON *status = was_running ? daemon_status(false, error) : NULL;
    if (!daemon_stop(error))
        return false;
    puts(was_running ? "hermes-egress has stopped." : "hermes-egress is not running.");
    JSON_EACH (sandbox, json_get(status, "sandboxes"))
        printf("%s is still running, and reaches nothing until the next start.\n",
               json_text(sandbox, "name"));
    return true;
}

const struct command stop_command = {
    "stop",
    .summary = "Stop the daemon, giving open requests up to five seconds",
    .example = "hermes-egress stop",
    .run = stop,
};
