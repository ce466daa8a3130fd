/* The exec backend: any program that runs a command elsewhere, with its input and output. */
#include "base/encoding.h"
#include "sandbox-glue/backends/helper_command.h"

static bool read_prefix(const struct plan *plan, struct strvec *out, struct error *error)
{
    if (!strvec_add_quoted(out, bytes_of(plan->config->sandbox.via)))
        return fail_usage(error, "--via has a quote that is not closed");
    return out->count ||
           fail_usage(error, "say how to reach the sandbox, as in --via 'kubectl exec -i pod --'");
}

static bool prepare(struct plan *plan, struct error *error)
{
    AUTO_STRVEC prefix = {0};
    return read_prefix(plan, &prefix, error) && plan_need_command(plan, error);
}

static bool run(const struct plan *plan, struct registration *sandbox,
                const struct admitted *admitted, int *exit_code, struct error *error)
{
    AUTO_STRVEC prefix = {0};
    struct helper_command job = {plan, sandbox, .admitted = admitted};
    return read_prefix(plan, &prefix, error) &&
           helper_command_run_remote(&job, strvec_items(&prefix), exit_code, error);
}

const struct backend exec_backend = {"exec", TAKES_PORTS | TAKES_COPY | TAKES_VIA, prepare,
                                     .run = run};
