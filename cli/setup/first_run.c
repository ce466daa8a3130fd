#include "cli/setup/first_run.h"

#include "base/capture.h"
#include "base/file.h"
#include "base/json.h"
#include "base/say.h"
#include "cli/common/daemon.h"
#include "cli/setup/setup.h"
#include "proxy/ipc/status.h"
#include "state/folder.h"

bool first_run_ensure_config(struct error *error)
{
    return file_exists(state_path(STATE_CONFIG)) || setup_unasked(error);
}

/* The daemon is started as `start` would be, so that it inherits none of our arguments. */
bool first_run_ensure_daemon(bool is_quiet, struct error *error)
{
    if (!first_run_ensure_config(error))
        return false;

    AUTO_JSON *status = daemon_status(false, error);
    if (!status || json_flag(status, "running"))
        return status;

    AUTO_BUF said = {0};
    if (!capture_own_command(STRV("hermes-egress", "start", "--skip-taken-ports"), &said, error))
        return fail_in(error, "cannot start the daemon");
    if (!is_quiet)
        say("started the daemon; `hermes-egress stop` stops it");
    return true;
}
