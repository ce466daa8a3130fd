/* The ssh backend: the user's own ssh and its config, and the stream link over one session. */
#include <stdlib.h>

#include "base/process.h"
#include "sandbox-glue/backends/helper_command.h"

static bool prepare(struct plan *plan, struct error *error)
{
    const char *host = plan->config->sandbox.ssh_host;
    if (!host || !*host || *host == '-')
        return fail_usage(error, "name the far side with --ssh-host [USER@]HOST");
    if (!(plan->engine = process_find("ssh")))
        return fail(error, "ssh is not installed; on Debian it is in openssh-client");
    return plan_need_command(plan, error);
}

/* Whatever the config says, the remote side gets no agent, display, port or tunnel of this machine.
 */
static bool run(const struct plan *plan, struct registration *sandbox,
                const struct admitted *admitted, int *exit_code, struct error *error)
{
    struct helper_command job = {plan, sandbox, .admitted = admitted};
    return helper_command_run_remote(
        &job,
        STRV(plan->engine, "-a", "-x", "-k", "-T", "-e", "none", "-o", "ClearAllForwardings=yes",
             "-o", "Tunnel=no", "-o", "RemoteCommand=none", "--", plan->config->sandbox.ssh_host),
        exit_code, error);
}

const struct backend ssh_backend = {"ssh", TAKES_PORTS | TAKES_COPY | TAKES_SSH_HOST, prepare,
                                    .run = run};
