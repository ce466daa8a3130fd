#include <stdlib.h>

#include "base/say.h"
#include "cli/audit/refusal_summary.h"
#include "cli/commands/commands.h"
#include "cli/common/run_flags.h"
#include "cli/output/terminal.h"
#include "cli/setup/first_run.h"
#include "sandbox-glue/engine/exec_transport.h"
#include "sandbox-glue/link/foreground.h"
#include "state/sandbox_folder.h"
#include "state/sandbox_spec.h"
#include "tokens/store/store.h"

static void report_grants(const struct registration *sandbox, const struct admitted *admitted)
{
    AUTO_BUF list = {0};
    strv_join(strvec_items(&admitted->granted), ", ", &list);
    say_each(strvec_items(&admitted->notices));
    say("%s gets %s%s", sandbox->name,
        sandbox->spec->is_air_gap ? "no credentials and no network"
        : admitted->granted.count ? "tokens for "
                                  : "no credentials",
        buf_string(&list));
}

static void report_exec_transport(const char *sandbox)
{
    AUTO_STRING *failure = sandbox ? exec_transport_take_failure(sandbox) : NULL;
    if (failure)
        say("%s. The next command in %s gets new ones", failure, sandbox);
}

static bool admit_all(const struct backend *backend, const struct plan *plan, const char *sandbox,
                      const struct arguments *arguments, struct admitted *out, struct error *error)
{
    const struct sandbox_settings *settings = &plan->config->sandbox;
    AUTO_STRVEC forwarded = {0};
    AUTO_STRVEC exposed = {0};
    for (strv name = backend->kept_variables; name && *name; name++)
        if (getenv(*name))
            strvec_add(&forwarded, bytes_of(*name));
    strvec_add_all(&forwarded, settings->environment);
    strvec_add_all(&forwarded, settings->forwarded);
    strvec_add_all(&forwarded, strvec_items(&plan->extra.variables));
    strvec_add_all(&forwarded, flag_values(arguments, "--env"));
    strvec_add_all(&forwarded, flag_values(arguments, "--expose"));
    strvec_add_all(&exposed, settings->exposed);
    strvec_add_all(&exposed, flag_values(arguments, "--expose"));

    AUTO_STRING *link = backend != &local_backend ? NULL : sandbox_link_path(sandbox, NULL);
    struct admission_request request = {plan_is_air_gap(plan) ? NULL : sandbox,
                                        strvec_items(&forwarded),
                                        strvec_items(&exposed),
                                        plan->command,
                                        strvec_items(&plan->extra.passed),
                                        link};
    return admit(&request, out, error);
}

static bool launch(const struct backend *backend, const struct plan *plan,
                   struct registration *sandbox, const struct arguments *arguments, strv lasting,
                   int *exit_code, struct error *error)
{
    AUTO_ADMITTED admitted = {0};
    if ((plan->name && backend->compare && !backend->compare(plan, sandbox->spec, error)) ||
        !run_fill_spec(arguments, lasting, plan, sandbox->spec, error) ||
        !registration_serve(sandbox, error) ||
        !admit_all(backend, plan, sandbox->name, arguments, &admitted, error) ||
        !mounts_complete(&plan->mounts, error))
        return false;

    registration_forget_denied(sandbox);
    if (!plan->name || sandbox->spec->is_exclusive)
        registration_ready(sandbox);
    if (backend->warning)
        say("%s", backend->warning);
    report_grants(sandbox, &admitted);
    if (!foreground_pending_signal())
        return backend->run(plan, sandbox, &admitted, exit_code, error);
    *exit_code = 128 + foreground_pending_signal();
    return true;
}

/* A named sandbox gains no port from a command that never started. */
static bool launch_or_undo(const struct backend *backend, const struct plan *plan,
                           struct registration *sandbox, const struct arguments *arguments,
                           strv lasting, int *exit_code, struct error *error)
{
    AUTO_SANDBOX_SPEC *before = sandbox_spec_copy(sandbox->spec);
    if (launch(backend, plan, sandbox, arguments, lasting, exit_code, error))
        return true;
    if (sandbox->setup_lock >= 0 && before->is_durable &&
        string_is(before->container, sandbox->spec->container) &&
        !sandbox_spec_equal(before, sandbox->spec))
        registration_restore(sandbox, before);
    return false;
}

static bool check_name(const char *name, const struct sandbox_spec *spec, struct error *error)
{
    if (name && (!holder_name_is_valid(bytes_of(name)) || string_is(name, SHARED_HOLDER) ||
                 bytes_starts(bytes_of(name), "run-")))
        return fail_usage(error, "a sandbox's name is up to 63 letters, digits, dots, dashes and "
                                 "underscores; `shared` and `run-...` are taken");
    return !spec->is_wrapped ||
           fail_usage(error, "%s is one of Hermes' containers; choose another name", name);
}

static bool run(const struct arguments *arguments, int *exit_code, struct error *error)
{
    CLEANUP(plan_free) struct plan plan = {.name = flag_value(arguments, "--name")};
    AUTO_SANDBOX_SPEC *earlier =
        sandbox_spec_load(holder_name_is_valid(bytes_of(plan.name)) ? plan.name : NULL);
    AUTO_CONFIG *config =
        check_name(plan.name, earlier, error) ? config_load_or_empty(error) : NULL;
    AUTO_STRVEC lasting = {0};
    run_lasting_flags(arguments, earlier, &lasting, &plan.notices);

    const struct backend *backend =
        config ? run_plan(arguments, strvec_items(&lasting), config, &plan, error) : NULL;
    bool is_prepared = backend && backend->prepare(&plan, error);
    say_each(strvec_items(&plan.notices));
    if (!is_prepared || !first_run_ensure_daemon(false, error) ||
        !mounts_search(&plan.mounts, config, error))
        return false;

    struct registration sandbox = NO_REGISTRATION;
    AUTO_STRVEC denied = {0};
    foreground_begin();
    bool ran = registration_claim(&sandbox, plan.name, error) &&
               launch_or_undo(backend, &plan, &sandbox, arguments, strvec_items(&lasting),
                              exit_code, error);
    report_exec_transport(plan.name);
    registration_close(&sandbox, &denied);
    refusal_summary_say(config, strvec_items(&denied));
    return ran;
}

const struct command run_command = {
    "run",
    "[--] COMMAND...",
    "Run a command in a sandbox that has tokens, and no way out but the proxy",
    "hermes-egress run --workspace . --image python:3 -- python3 agent.py",
    (const struct flag[]){
        {"--backend", NULL, "NAME",
         "docker, podman, bwrap, apptainer, ssh, exec, or local (no isolation)"},
        {"--ssh-host", NULL, "[USER@]HOST", "with --backend ssh: the remote machine"},
        {"--via", NULL, "PREFIX", "with --backend exec: what runs a command in the sandbox"},
        {"--link", NULL, "auto|stream",
         "stream: carry a container's link over the engine's `exec`"},
        {"--image", NULL, "IMAGE", "default: Hermes' configured image, else python:3"},
        {"--name", NULL, "NAME", "one long-lived sandbox that later runs share"},
        {"--workdir", "-w", "DIR", "the folder that the command starts in"},
        {"--only", NULL, "NAME,...",
         "grant just these credentials, or `none`; the others' hosts close"},
        {"--allow", NULL, "HOST", "let this sandbox reach a further host"},
        {"--token-ttl", NULL, "DURATION", "its tokens stop working after this long"},
        {"--env", "-e", "NAME[=VALUE]", "pass a variable on; keys in it become tokens"},
        {"--expose", NULL, "NAME", "pass an unprotected secret on as it is"},
        {"--workspace", NULL, "DIR", "mount a project at /workspace, and run as you"},
        {"--volume", "-v", "SRC:DST[:ro]", "mount a file or folder"},
        {"--unsafe-mount", NULL, "PATH", "lift the refusal of this one path"},
        {"--publish", "-p", "[HOSTPORT:]PORT", "open a port of the sandbox on the host's loopback"},
        {"--host-port", NULL, "PORT", "let the sandbox reach this port of the host's loopback"},
        {"--no-network", NULL, NULL, "an air gap: no link, and no tokens"},
        {"--cpus", NULL, "N", "default 1; 0 is no limit"},
        {"--memory", NULL, "MB", "default 5120; 0 is no limit"},
        {"--disk", NULL, "MB", "default 51200; 0 is no limit"},
        {"--timeout", NULL, "DURATION", "end the command after this long, with exit code 124"},
        {"--host-user", NULL, NULL, "run with your user and group ids"},
        {"--ephemeral", NULL, NULL, "with --name: keep no files, and go away when idle"},
        {"--lifetime", NULL, "DURATION", "how long idle; default 300s"},
        {0},
    },
    .most_operands = ANY_NUMBER,
    .runs_command = true,
    .run = run,
};
