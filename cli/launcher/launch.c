#include "cli/launcher/launch.h"

#include <stdlib.h>

#include "base/folder.h"
#include "base/say.h"
#include "cli/audit/refusal_summary.h"
#include "cli/common/daemon.h"
#include "cli/common/spend.h"
#include "cli/launcher/project.h"
#include "cli/output/notify.h"
#include "cli/setup/first_run.h"
#include "sandbox-glue/backends/docker.h"
#include "sandbox-glue/engine/exec_transport.h"
#include "sandbox-glue/launch/host_settings.h"
#include "sandbox-glue/link/foreground.h"
#include "state/sandbox_folder.h"
#include "tokens/store/store.h"

enum { LONGEST_PART = 24 };

static void add_name_part(const char *part, struct buf *name)
{
    struct bytes rest = bytes_of(part);
    for (size_t length = 0; rest.len && length < LONGEST_PART; bytes_take(&rest, 1)) {
        struct bytes word = bytes_first(bytes_take_while(&rest, is_alnum), LONGEST_PART - length);
        if (word.len)
            buf_printf(name, "%.*s-", BYTES_ARG(word));
        length += word.len ? word.len + 1 : 0;
    }
}

char *launch_make_name(const char *prefix, const char *project, const char *suffix)
{
    AUTO_BUF name = {0};
    add_name_part(prefix, &name);
    add_name_part(path_name(project), &name);
    return string_format("%s%s%s", bytes_starts(buf_view(&name), "run-") ? "a-" : "",
                         buf_string(&name), suffix);
}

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

static bool admit_all(const struct launch *launch, strv exposed, struct admitted *out,
                      struct error *error)
{
    const struct plan *plan = &launch->plan;
    const struct sandbox_settings *settings = &plan->config->sandbox;
    const char *sandbox = launch->sandbox.name;
    AUTO_STRVEC forwarded = {0};
    for (strv name = plan->kind->kept_variables; name && *name; name++)
        if (getenv(*name))
            strvec_add(&forwarded, bytes_of(*name));
    strvec_add_all(&forwarded, settings->environment);
    strvec_add_all(&forwarded, settings->forwarded);
    strvec_add_all(&forwarded, strvec_items(&plan->extra.variables));
    strvec_add_all(&forwarded, strvec_items(&launch->sandbox.spec->variables));
    strvec_add_all(&forwarded, flag_values(launch->arguments, "--env"));
    strvec_add_all(&forwarded, flag_values(launch->arguments, "--expose"));

    AUTO_STRING *link = plan->kind != &local_backend ? NULL : sandbox_link_path(sandbox, NULL);
    struct admission_request request = {plan_is_air_gap(plan) ? NULL : sandbox,
                                        strvec_items(&forwarded),
                                        exposed,
                                        plan->command,
                                        strvec_items(&plan->extra.passed),
                                        link};
    return admit(&request, out, error);
}

/* A value is stored only if it came in as it was typed, and is no secret. One that held a key is
 * stored as it came in, with the token. */
static bool remember_variables(struct launch *launch, const struct admitted *admitted, strv exposed,
                               struct error *error)
{
    struct sandbox_spec *spec = launch->sandbox.spec;
    strv given = flag_values(launch->arguments, "--env");
    if (!launch->plan.name || !*given)
        return true;
    for (; *given; given++) {
        struct bytes rest = bytes_of(*given);
        AUTO_STRING *name = bytes_copy(bytes_cut(&rest, '='));
        const char *value = strv_value(strvec_items(&admitted->variables), name);
        if (value && !strv_value(strvec_items(&admitted->tokens), name) &&
            !admission_is_exposed(exposed, bytes_of(name)))
            strvec_set(&spec->variables, bytes_of(name), bytes_of(value));
    }
    return sandbox_spec_save(launch->sandbox.name, spec, error);
}

static bool furnish(struct launch *launch, struct admitted *admitted, struct error *error)
{
    AUTO_STRVEC exposed = {0};
    strvec_add_all(&exposed, launch->config->sandbox.exposed);
    strvec_add_all(&exposed, flag_values(launch->arguments, "--expose"));
    return admit_all(launch, strvec_items(&exposed), admitted, error) &&
           remember_variables(launch, admitted, strvec_items(&exposed), error) &&
           (launch->plan.kind == &local_backend ||
            host_settings_offer(launch->sandbox.name, launch->plan.project, &admitted->variables,
                                error)) &&
           project_furnish(launch, strvec_items(&exposed), admitted, error) &&
           (!launch->steps.furnish || launch->steps.furnish(launch, admitted, error)) &&
           mounts_make_points(&launch->plan.mounts, error);
}

static bool claim_spec(const struct launch *launch, struct error *error)
{
    const struct plan *plan = &launch->plan;
    struct sandbox_spec *spec = launch->sandbox.spec;
    if (plan->kind->runs_one_command && !launch->sandbox.is_alone)
        return fail(error,
                    "%s is running a command already, and a sandbox of its kind runs one at a time",
                    launch->sandbox.name);
    AUTO_STRING *record = named_data_path(launch->sandbox.name, "record.json");
    AUTO_SANDBOX_SPEC *origin = sandbox_spec_read(record);
    if (backend_lasting_ops(origin) != docker_backend.lasting &&
        !string_is(origin->backend, plan->backend))
        return fail_usage(
            error,
            "%s has files on %s; choose another name, or run `hermes-egress sandbox rm --purge %s`",
            launch->sandbox.name, origin->backend, launch->sandbox.name);
    if (spec->is_durable && backend_lasting_ops(spec) != plan->kind->lasting)
        return backend_take_exclusively(launch->sandbox.name, spec, error);
    if (plan->name)
        return !plan->kind->compare || plan->kind->compare(plan, spec, error);
    return !launch->name || backend_take_exclusively(launch->name, spec, error);
}

/* A `run` in an agent's sandbox keeps the checks and the narrow push, since the agent may be at
 * work beside it. */
static bool fill_spec(struct launch *launch, struct sandbox_spec *spec, struct error *error)
{
    if (!run_fill_spec(launch->arguments, strvec_items(&launch->lasting), &launch->plan, spec,
                       error))
        return false;
    strvec_free(&spec->login_hosts);
    strvec_free(&spec->unreported);
    if (launch->steps.grant)
        launch->steps.grant(launch, spec);
    return !(spec->asks || spec->checks_fetch || spec->project_rules) ||
           daemon_need_questions(error);
}

static bool start(struct launch *launch, int *exit_code, struct error *error)
{
    const struct plan *plan = &launch->plan;
    struct registration *sandbox = &launch->sandbox;
    AUTO_ADMITTED admitted = {0};
    if (!claim_spec(launch, error) || !fill_spec(launch, sandbox->spec, error) ||
        !registration_serve(sandbox, error) || !furnish(launch, &admitted, error))
        return false;

    registration_forget_denied(sandbox);
    if (!plan->name || sandbox->spec->is_exclusive)
        registration_ready(sandbox);
    if (plan->kind->warning)
        say("%s", plan->kind->warning);
    report_grants(sandbox, &admitted);
    if (!foreground_pending_signal())
        return plan->kind->run(plan, sandbox, &admitted, exit_code, error);
    *exit_code = 128 + foreground_pending_signal();
    return true;
}

/* A named sandbox gains no port from a command that never started. */
static bool start_or_undo(struct launch *launch, int *exit_code, struct error *error)
{
    struct registration *sandbox = &launch->sandbox;
    AUTO_SANDBOX_SPEC *before = sandbox_spec_copy(sandbox->spec);
    if (start(launch, exit_code, error))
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

static bool make_plan(struct launch *launch, struct error *error)
{
    struct plan *plan = &launch->plan;
    if (!launch->name)
        launch->name = string_copy(plan->name = flag_value(launch->arguments, "--name"));
    AUTO_SANDBOX_SPEC *earlier =
        sandbox_spec_load(holder_name_is_valid(bytes_of(plan->name)) ? plan->name : NULL);
    if (!check_name(launch->name, earlier, error) ||
        !(launch->config = config_load_or_empty(error)))
        return false;

    run_lasting_flags(launch->arguments, earlier, &launch->lasting, &plan->notices);
    project_recall_copy(launch);
    return run_plan(launch->arguments, strvec_items(&launch->lasting), launch->config, plan,
                    error) &&
           project_plan(launch, error) &&
           (!launch->steps.plan || launch->steps.plan(launch, error)) &&
           plan->kind->prepare(plan, error);
}

static void show_notices(const void *sandbox)
{
    AUTO_BUF notices = {0};
    sandbox_notices_take(sandbox, &notices);
    for (struct bytes rest = buf_view(&notices); rest.len;) {
        AUTO_STRING *line = bytes_copy(bytes_cut(&rest, '\n'));
        notify(line);
    }
}

static void report_spend(const char *name, millis created, const char *budget)
{
    struct error unknown;
    money spent = 0;
    if (created && spend_of_holder(name, created, &spent, &unknown) && (spent || budget))
        say("%s has spent %s%s%s", name, money_shown(spent).text,
            budget ? " of its budget of " : "", budget ? money_shown(money_of(budget)).text : "");
}

/* `budget` may have changed the spec meanwhile. */
static void end_registered(struct launch *launch)
{
    AUTO_STRING *name = string_copy(launch->sandbox.name);
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(launch->sandbox.spec ? name : NULL);
    AUTO_STRVEC denied = {0};
    report_exec_transport(launch->plan.name);
    registration_close(&launch->sandbox, &denied);
    refusal_summary_say(launch->config, strvec_items(&denied));
    if (!spec->is_air_gap)
        report_spend(name, spec->created,
                     spec->budget ? spec->budget : launch->config->sandbox.budget);
}

static bool run_registered(struct launch *launch, int *exit_code, struct error *error)
{
    if (launch->config->sandbox.budget && !daemon_need_budgets(error))
        return false;
    foreground_begin();
    bool is_claimed = registration_claim(&launch->sandbox, launch->name, error);
    foreground_each_second(show_notices, launch->sandbox.name);
    bool ran = is_claimed && start_or_undo(launch, exit_code, error);
    foreground_each_second(NULL, NULL);
    end_registered(launch);
    return ran;
}

bool launch_run(struct launch *launch, int *exit_code, struct error *error)
{
    launch->sandbox = NO_REGISTRATION;
    bool is_planned = make_plan(launch, error);
    say_each(strvec_items(&launch->plan.notices));
    bool ran = is_planned && first_run_ensure_daemon(false, error) &&
               mounts_search(&launch->plan.mounts, launch->config, error) &&
               project_open(launch, error) && run_registered(launch, exit_code, error);
    project_close(launch);

    plan_free(&launch->plan);
    strvec_free(&launch->lasting);
    config_release(&launch->config);
    release_string(&launch->name);
    return ran;
}
