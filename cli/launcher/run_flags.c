#include "cli/launcher/run_flags.h"

#include <stdlib.h>

#include "base/file.h"
#include "cli/common/flag_values.h"
#include "cli/output/terminal.h"
#include "cli/policy/project_file.h"
#include "config/values.h"
#include "sandbox-glue/workspace/workspace.h"

static const struct {
    const char *flag;
    const char *key;   /* the setting that it overrides, if any */
    const char *value; /* for a flag that takes none */
    bool is_path;
    unsigned needs; /* of the backend */
} lasting_flags[] = {
    {"--backend", .key = "backend"},
    {"--ssh-host", "ssh_host", .needs = TAKES_SSH_HOST},
    {"--via", "via", .needs = TAKES_VIA},
    {"--link", "link", .needs = TAKES_ENGINE},
    {"--image", "docker_image", .needs = TAKES_IMAGE},
    {"--cpus", "container_cpu", .needs = TAKES_LIMITS},
    {"--memory", "container_memory", .needs = TAKES_LIMITS},
    {"--disk", "container_disk", .needs = TAKES_LIMITS},
    {"--lifetime", "lifetime_seconds", .needs = TAKES_ENGINE},
    {"--ephemeral", "container_persistent", "false", .needs = TAKES_LIMITS | TAKES_NAME},
    {"--no-network", "docker_network", "false", .needs = TAKES_MOUNTS},
    {"--host-user", "docker_run_as_host_user", "true", .needs = TAKES_ENGINE},
    {"--workspace", .is_path = true, .needs = TAKES_MOUNTS},
    {"--copy", .is_path = true, .needs = TAKES_COPY},
    {"--include", .needs = TAKES_COPY},
    {"--volume", .is_path = true, .needs = TAKES_MOUNTS},
    {"--unsafe-mount", .is_path = true, .needs = TAKES_MOUNTS},
    {"--host-port", .needs = TAKES_PORTS},
    {"--budget", .key = "budget"},
    {.flag = "--only"},
    {.flag = "--allow"},
    {.flag = "--ask"},
    {.flag = "--token-ttl"},
};

void run_lasting_values(strv lasting, const char *flag, struct strvec *out)
{
    for (; *lasting; lasting++) {
        struct bytes value = bytes_of(*lasting);
        if (bytes_is(bytes_cut(&value, '='), flag))
            strvec_add(out, value);
    }
}

/* NULL if there is none, or if it is missing, which is reported with the mounts. */
static char *find_project(strv lasting)
{
    AUTO_STRVEC named = {0};
    run_lasting_values(lasting, "--workspace", &named);
    run_lasting_values(lasting, "--copy", &named);
    return named.count ? realpath(named.items[named.count - 1], NULL) : NULL;
}

/* A bare word before the colon of -v is a volume's name, unless there is such a file here. */
static char *made_absolute(const char *flag, const char *value)
{
    struct bytes rest = bytes_of(value);
    AUTO_STRING *source = bytes_copy(bytes_take_until(&rest, ":"));
    if (!string_is(flag, "--volume"))
        return path_resolve(value, NULL);
    if (!*source || (is_alnum(*source) && !strchr(source, '/') && !file_exists(source)))
        return string_copy(value);

    AUTO_STRING *path = path_resolve(source, NULL);
    return string_format("%s%s", path, rest.ptr);
}

void run_lasting_flags(const struct arguments *arguments, const struct sandbox_spec *spec,
                       struct strvec *out, struct strvec *notices)
{

    for (size_t i = 0; i < COUNT(lasting_flags); i++) {
        const char *flag = lasting_flags[i].flag;
        AUTO_STRVEC kept = {0};
        if (!flag_given(arguments, flag))
            run_lasting_values(strvec_items(&spec->flags), flag, &kept);
        for (strv value = strvec_items(&kept); *value; value++) {
            strvec_printf(out, "%s=%s", flag, *value);
            if (!lasting_flags[i].key && **value)
                strvec_printf(notices, "this sandbox was made with %s %s, and still has it", flag,
                              *value);
        }

        for (strv value = flag_values(arguments, flag); *value; value++) {
            AUTO_STRING *absolute = lasting_flags[i].is_path ? made_absolute(flag, *value) : NULL;
            strvec_printf(out, "%s=%s", flag, absolute ? absolute : *value);
        }
    }
}

static bool override(struct config *config, const char *flag, const char *key, const char *value,
                     struct error *error)
{
    return !value || config_override_sandbox(config, key, value, error) ||
           fail_in(error, "%s", flag);
}

static bool override_all(const struct arguments *arguments, strv lasting, struct config *config,
                         struct error *error)
{
    for (size_t i = 0; i < COUNT(lasting_flags); i++) {
        AUTO_STRVEC values = {0};
        run_lasting_values(lasting, lasting_flags[i].flag, &values);
        if (lasting_flags[i].key && values.count &&
            !override(config, lasting_flags[i].flag, lasting_flags[i].key,
                      lasting_flags[i].value ? lasting_flags[i].value
                                             : values.items[values.count - 1],
                      error))
            return false;
    }
    return override(config, "--workdir", "cwd", flag_value(arguments, "--workdir"), error) &&
           override(config, "--timeout", "timeout", flag_value(arguments, "--timeout"), error);
}

/* It goes over the config, and under the flags. */
static bool add_project_file(strv lasting, struct config *config, struct plan *plan,
                             struct error *error)
{
    const struct project_settings *own = &config->project;
    AUTO_STRING *project = find_project(lasting);
    AUTO_STRVEC unused = {0};
    if (project && !project_add_trusted(project, config, &plan->notices, error))
        return false;
    project_list_credentials(config, &unused, &plan->notices);
    return override(config, own->file, "docker_image", own->image, error) &&
           override(config, own->file, "budget", own->budget, error);
}

static bool add_volumes(struct plan *plan, strv specs, const char *base, struct error *error)
{
    for (; specs && *specs; specs++)
        if (!mounts_add_spec(&plan->mounts, *specs, base, error))
            return false;
    return true;
}

static bool find_copy(strv lasting, struct plan *plan, struct error *error)
{
    AUTO_STRVEC copy = {0};
    run_lasting_values(lasting, "--copy", &copy);
    plan->has_copy = copy.count;
    return !copy.count ||
           (plan->project = workspace_find(&plan->mounts, copy.items[copy.count - 1], error));
}

static bool collect_mounts(strv lasting, struct plan *plan, struct error *error)
{
    const struct sandbox_settings *settings = &plan->config->sandbox;
    AUTO_STRING *base = path_folder(plan->config->file);
    AUTO_STRVEC lifted = {0};
    AUTO_STRVEC volumes = {0};
    AUTO_STRVEC workspace = {0};
    AUTO_STRVEC copy = {0};
    run_lasting_values(lasting, "--unsafe-mount", &lifted);
    run_lasting_values(lasting, "--volume", &volumes);
    run_lasting_values(lasting, "--workspace", &workspace);
    run_lasting_values(lasting, "--copy", &copy);

    mounts_lift(&plan->mounts, settings->unsafe_mounts, base);
    mounts_lift(&plan->mounts, strvec_items(&lifted), NULL);
    if (!add_volumes(plan, settings->volumes, base, error))
        return fail_in(error, "sandbox.docker_volumes");
    if (!add_volumes(plan, strvec_items(&volumes), NULL, error))
        return false;

    if (copy.count && workspace.count)
        return fail_usage(error, "--workspace works in the project and --copy in a copy of it; "
                                 "leave one of them out");
    if (copy.count)
        return find_copy(lasting, plan, error);

    if (!workspace.count && settings->mounts_cwd &&
        !mounts_have_target(&plan->mounts, "/workspace"))
        STRVEC_ADD(&workspace, ".");
    return !workspace.count || ((plan->project = workspace_find(
                                     &plan->mounts, workspace.items[workspace.count - 1], error)) &&
                                workspace_mount(&plan->mounts, plan->project, error));
}

static bool check_flag(const struct arguments *arguments, const char *flag, unsigned needs,
                       const struct backend *backend, struct error *error)
{
    if (!flag_given(arguments, flag) || (backend->takes & needs) == needs)
        return true;
    return fail_usage(error, "the %s backend cannot honour %s; %s", backend->name, flag,
                      needs == TAKES_SSH_HOST ? "add --backend ssh"
                      : needs == TAKES_VIA    ? "add --backend exec"
                                              : "leave it out, or choose another --backend");
}

static bool check_flags(const struct arguments *arguments, const struct plan *plan,
                        const struct backend *backend, struct error *error)
{
    for (size_t i = 0; i < COUNT(lasting_flags); i++)
        if (!check_flag(arguments, lasting_flags[i].flag, lasting_flags[i].needs, backend, error))
            return false;
    if (!plan->config->sandbox.has_network && !(backend->takes & TAKES_MOUNTS))
        return fail_usage(
            error, "the %s backend cannot make the air gap that `docker_network: false` asks for",
            backend->name);
    if (flag_given(arguments, "--include") && !flag_given(arguments, "--copy") && !plan->name)
        return fail_usage(error, "--include brings a path into a copy; add --copy DIR");
    return check_flag(arguments, "--name", TAKES_NAME, backend, error) &&
           check_flag(arguments, "--publish", TAKES_PORTS, backend, error);
}

const struct backend *run_plan(const struct arguments *arguments, strv lasting,
                               struct config *config, struct plan *plan, struct error *error)
{
    if (!add_project_file(lasting, config, plan, error) ||
        !override_all(arguments, lasting, config, error))
        return NULL;

    /* Hermes' `timeout` is meant for an agent's commands, not for a person's shell. */
    const struct sandbox_settings *settings = &config->sandbox;
    plan->config = config;
    plan->backend = settings->backend;
    plan->asked_image =
        strv_value(lasting, "--image") || config->project.image ? settings->docker_image : NULL;
    plan->command = strvec_items(&arguments->operands);
    plan->time_limit =
        terminal_is_interactive() && !flag_given(arguments, "--timeout") ? 0 : settings->timeout;

    const struct backend *backend = backend_choose(plan, error);
    if (backend && !admission_check_own_variables(settings->environment, error)) {
        error_add_context(error, "sandbox.docker_env");
        return NULL;
    }
    bool is_sound =
        backend && check_flags(arguments, plan, backend, error) &&
        (backend->takes & TAKES_MOUNTS ? collect_mounts : find_copy)(lasting, plan, error);
    return plan->kind = is_sound ? backend : NULL;
}

static bool set_host_ports(strv lasting, const struct plan *plan, struct sandbox_spec *spec,
                           struct error *error)
{
    AUTO_STRVEC ports = {0};
    run_lasting_values(lasting, "--host-port", &ports);
    if (ports.count && plan_is_air_gap(plan))
        return fail_usage(error, "an air gap has no link, so it cannot reach a port of the host");
    if (plan->kind->takes & TAKES_PORTS) {
        strvec_add_all(&ports, plan->config->sandbox.host_ports);
        strvec_add_all(&ports, plan->config->project.host_ports);
    }

    for (size_t i = 0, number; i < ports.count; i++)
        if (!value_number(ports.items[i], 1, 65535, &number, error))
            return fail_in(error, "--host-port");
    strvec_assign(&spec->host_ports, strvec_items(&ports));
    return true;
}

static bool set_credentials(strv lasting, const struct config *config, struct sandbox_spec *spec,
                            struct error *error)
{
    AUTO_STRVEC lists = {0};
    AUTO_STRVEC only = {0};
    run_lasting_values(lasting, "--only", &lists);
    if (!flag_read_only(config, strvec_items(&lists), &only, error))
        return false;
    if (!lists.count)
        project_list_credentials(config, &only, NULL);
    if (lists.count || config->project.only) {
        spec->is_limited = true;
        strvec_assign(&spec->only, strvec_items(&only));
    }
    return true;
}

static bool set_hosts(strv lasting, struct sandbox_spec *spec, struct error *error)
{
    AUTO_STRVEC lists = {0};
    AUTO_STRVEC typed = {0};
    AUTO_STRVEC hosts = {0};
    struct host host;
    run_lasting_values(lasting, "--allow", &lists);
    for (size_t i = 0; i < lists.count; i++)
        strvec_add_split(&typed, bytes_of(lists.items[i]));
    for (size_t i = 0; i < typed.count; i++) {
        if (!value_host_pattern(typed.items[i], &host, error))
            return fail_in(error, "--allow");
        strvec_add_once(&hosts, bytes_of(host_format(&host).text));
    }
    strvec_assign(&spec->allow, strvec_items(&hosts));
    return true;
}

static bool set_expiry(strv lasting, struct sandbox_spec *spec, struct error *error)
{
    AUTO_STRVEC lives = {0};
    millis expires = 0;
    run_lasting_values(lasting, "--token-ttl", &lives);
    if (lives.count && !flag_read_expiry(lives.items[lives.count - 1], &expires, error))
        return fail_in(error, "--token-ttl");
    spec->tokens_expire = expires;
    return true;
}

bool run_fill_spec(const struct arguments *arguments, strv lasting, const struct plan *plan,
                   struct sandbox_spec *spec, struct error *error)
{
    const struct sandbox_settings *settings = &plan->config->sandbox;
    AUTO_STRING *project = find_project(lasting);
    string_assign(&spec->backend, !(plan->kind->takes & TAKES_ENGINE) ? plan->backend
                                  : plan->traits.is_podman            ? "podman"
                                                                      : "docker");
    string_assign(&spec->image, plan->image_name);
    string_assign(&spec->machine, plan->traits.machine);
    spec->is_air_gap = plan_is_air_gap(plan);
    string_assign(&spec->budget, strv_value(lasting, "--budget") ? settings->budget
                                                                 : plan->config->project.budget);
    spec->asks = strv_value(lasting, "--ask");
    if (plan->name) /* only those are used again, and --via or --ssh-host may hold a password */
        strvec_assign(&spec->flags, lasting);
    spec->lifetime = plan->name && plan->kind->takes & TAKES_ENGINE && !settings->is_persistent
                         ? settings->lifetime
                         : 0;

    for (strv ports = flag_values(arguments, "--publish"); *ports; ports++)
        if (!flag_read_publish(spec, *ports, error))
            return fail_in(error, "--publish");
    return set_host_ports(lasting, plan, spec, error) &&
           set_credentials(lasting, plan->config, spec, error) && set_hosts(lasting, spec, error) &&
           set_expiry(lasting, spec, error) && project_fill_spec(project, spec, error);
}
