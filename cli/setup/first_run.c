#include "cli/setup/first_run.h"

#include "base/file.h"
#include "base/json.h"
#include "base/platform.h"
#include "base/process.h"
#include "base/say.h"
#include "cli/common/daemon.h"
#include "cli/setup/setup.h"
#include "proxy/ipc/status.h"
#include "state/folder.h"

/* The daemon is started as `start` would be, so that it inherits none of our arguments. */
bool first_run_ensure_daemon(bool is_quiet, struct error *error)
{
    if (!file_exists(state_path(STATE_CONFIG)) && !setup_unasked(error))
        return false;

    AUTO_JSON *status = daemon_status(false, error);
    if (!status || json_flag(status, "running"))
        return status;

    AUTO_BUF said = {0};
    struct child start = {STRV("hermes-egress", "start", "--skip-taken-ports"),
                          .program = platform_own_image()};
    if (!process_collect(&start, &said, error)) {
        struct error cause = *error;
        struct bytes reason = bytes_of(cause.text);
        bytes_skip(&reason, "hermes-egress: ");
        return fail(error, "cannot start the daemon: %.*s", BYTES_ARG(reason));
    }
    if (!is_quiet && !bytes_has(buf_view(&said), "already"))
        say("started the daemon; `hermes-egress stop` stops it");
    return true;
}
