/* The Docker and Podman backend: a container with no network but the link. */
#include "sandbox-glue/backends/docker.h"

#include <unistd.h>

#include "base/file.h"
#include "config/hermes.h"
#include "proxy/net/link_protocol.h"
#include "sandbox-glue/backends/helper_command.h"
#include "sandbox-glue/engine/accounts.h"
#include "sandbox-glue/launch/injected_files.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/link/protocol.h"

#define DEFAULT_IMAGE "python:3"
#define PIDS_LIMIT    "2048" /* it counts threads, and Chromium has many */

char *docker_default_image(const struct config *config, struct error *error)
{
    AUTO_HERMES_SETTINGS hermes = {0};
    if (config->sandbox.docker_image)
        return string_copy(config->sandbox.docker_image);
    if (!hermes_settings_load(&hermes, error)) {
        error_add_context(error, "name an image with --image, as Hermes' own cannot be read");
        return NULL;
    }
    const char *theirs = hermes_setting(&hermes, STRV("terminal", "docker_image"));
    return string_copy(theirs ? theirs : DEFAULT_IMAGE);
}

static bool read_extra_args(struct plan *plan, struct error *error)
{
    struct engine_flags *extra = &plan->extra;
    AUTO_STRING *base = path_folder(plan->config->file);
    if (!engine_flags_parse(plan->config->sandbox.extra_args, extra, error))
        return false;
    if (extra->operands.count)
        return fail_usage(error, "it may hold flags only, each word as an item of its own");
    if (extra->name || extra->detaches)
        return fail_usage(error, "--name and --detach are ours to give; use `run --name`");

    for (strv spec = strvec_items(&extra->volumes); *spec; spec++)
        if (!mounts_add_spec(&plan->mounts, *spec, base, error))
            return false;
    return admission_check_own_variables(strvec_items(&extra->variables), error);
}

static void note_unenforced(struct plan *plan, bool is_wanted, bool is_enforced, const char *limit,
                            const char *needs)
{
    if (is_wanted && !is_enforced && engine_is_unreported(plan->engine, limit))
        strvec_printf(&plan->notices,
                      "this engine cannot enforce %s, so sandboxes run without that "
                      "limit; it needs %s. This is said only once",
                      limit, needs);
}

static void note_limits(struct plan *plan)
{
    const struct sandbox_settings *settings = &plan->config->sandbox;
    const struct engine_traits *traits = &plan->traits;
    note_unenforced(plan, settings->cores > 0, traits->limits_cpu, "container_cpu",
                    "the cpu cgroup");
    note_unenforced(plan, settings->memory_mb, traits->limits_memory, "container_memory",
                    "the memory cgroup");
    note_unenforced(plan, true, traits->limits_pids, "the limit on processes", "the pids cgroup");
    note_unenforced(plan, settings->disk_mb, traits->limits_disk, "container_disk",
                    "overlay2 on XFS with project quotas");
}

/* A label changes a folder for good, so only those of our state get one unasked. */
static void label_mounts(struct plan *plan)
{
    LIST_EACH (struct mount, mount, &plan->mounts.all, node) {
        struct bytes options = bytes_of(mount->options);
        if (mount->is_own && !options.len)
            string_assign(&mount->options, "z");
        else if (mount->shown && !mount->is_implied && !bytes_has(options, "z") &&
                 !bytes_has(options, "Z"))
            strvec_printf(&plan->notices,
                          "SELinux may deny the sandbox %s. Use --copy, or run `chcon -R -t "
                          "container_file_t` on it",
                          mount->source);
    }
}

static bool prepare(struct plan *plan, struct error *error)
{
    if (!read_extra_args(plan, error))
        return fail_in(error, "sandbox.docker_extra_args");
    if (!(plan->engine = engine_find(plan->config, plan->backend, error)) ||
        !mounts_judge(&plan->mounts, plan->config, plan->engine, error) ||
        !(plan->image_name = docker_default_image(plan->config, error)) ||
        !engine_get_image(plan->engine, plan->image_name, &plan->image, error) ||
        !engine_traits(plan->engine, plan->image_name, &plan->traits, error) ||
        !container_choose_link(plan->config, &plan->traits, &plan->extra, &plan->mounts,
                               &plan->streams, error))
        return false;

    if (plan->traits.is_snap)
        return fail(error, "this Docker is a snap, which can neither keep a container from gaining "
                           "privileges nor read our state. Use --backend bwrap, or replace it: "
                           "`sudo snap remove docker && sudo apt install docker.io`");
    if (plan->traits.has_selinux)
        label_mounts(plan);
    image_set_entrypoint(&plan->image, plan->extra.entrypoint);
    if (plan->synced_path && !plan->name && image_has_own_init(&plan->image))
        return fail_usage(
            error, "on a remote engine, an image with its own init takes a copy only with --name");
    note_limits(plan);
    return *plan->command || plan->image.entrypoint.count || plan->image.command.count ||
           fail_usage(error, "the image has no command of its own; name one after --");
}

static void add_limits(struct strvec *argv, const struct plan *plan)
{
    const struct sandbox_settings *settings = &plan->config->sandbox;
    const struct engine_traits *traits = &plan->traits;
    bool exceeds_machine = traits->cores > 0 && settings->cores > traits->cores;
    if (settings->cores > 0 && traits->limits_cpu)
        strvec_printf(argv, "--cpus=%g", exceeds_machine ? traits->cores : settings->cores);
    if (settings->memory_mb && traits->limits_memory)
        strvec_printf(argv, "--memory=%zum", settings->memory_mb);
    if (settings->disk_mb && traits->limits_disk)
        strvec_printf(argv, "--storage-opt=size=%zum", settings->disk_mb);
    STRVEC_ADD(argv, "--shm-size=1g", traits->limits_pids ? "--pids-limit=" PIDS_LIMIT : NULL);
}

static bool runs_as_host_user(const struct plan *plan)
{
    return !plan->extra.user && (plan->project || plan->config->sandbox.runs_as_host_user);
}

/* Under a rootless engine, the container's root is the host's user. */
static bool runs_as_root(const struct plan *plan)
{
    if (runs_as_host_user(plan))
        return plan->traits.is_rootless || getuid() == 0;
    return plan->extra.user ? user_is_root(plan->extra.user) : !plan->image.has_own_user;
}

static void add_user(struct strvec *argv, const struct plan *plan)
{
    STRVEC_ADD(argv, "--cap-drop", "ALL", "--security-opt", "no-new-privileges");
    STRVEC_ADD(argv, "--cap-add", "DAC_OVERRIDE", "--cap-add", "CHOWN", "--cap-add", "FOWNER");
    if (!runs_as_host_user(plan) || runs_as_root(plan))
        STRVEC_ADD(argv, "--cap-add", "SETUID", "--cap-add", "SETGID");
    if (!runs_as_host_user(plan))
        return;

    bool is_root = runs_as_root(plan);
    strvec_printf(argv, "--user=%u:%u", is_root ? 0 : getuid(), is_root ? 0 : getgid());
    if (!is_root || plan->home) /* the image has no home for this user */
        strvec_printf(argv, "--env=HOME=%s", plan_home(plan));
}

/* Podman adds a line for the user by itself. */
static void add_accounts(struct strvec *argv, const struct plan *plan)
{
    AUTO_STRING *own = string_format("%u:%u", getuid(), getgid());
    const char *user = runs_as_host_user(plan) ? own : plan->extra.user;
    if (user && !runs_as_root(plan) && !plan->traits.is_podman && !plan->streams)
        accounts_add_flags(plan->engine, &plan->image, user, &plan->mounts, argv);
}

static void add_tmpfs(struct strvec *argv, const struct plan *plan, const char *target,
                      const char *options)
{
    if (mounts_have_target(&plan->mounts, target))
        return;
    STRVEC_ADD(argv, "--tmpfs");
    strvec_printf(argv, "%s:rw,nosuid,%s", target, options);
}

/* Debian 12's runc gives a tmpfs the mode of the folder that it covers, whatever is asked, which
 * shuts out any user but root. Podman can hand it to the user; Docker mounts a volume itself. */
static void add_users_tmpfs(struct strvec *argv, const struct plan *plan, const char *target,
                            const char *size)
{
    bool is_root = runs_as_root(plan);
    AUTO_STRING *options = string_format("exec,mode=1777,size=%s%s", size, is_root ? "" : ",U");
    if (is_root || plan->traits.is_podman)
        add_tmpfs(argv, plan, target, options);
    else if (!mounts_have_target(&plan->mounts, target))
        strvec_printf(argv,
                      "--mount=type=volume,target=%s,volume-nocopy,volume-opt=type=tmpfs,"
                      "volume-opt=device=tmpfs,\"volume-opt=o=nosuid,nodev,mode=1777,size=%s\"",
                      target, size);
}

static void add_own_folder(struct strvec *argv, const struct plan *plan, const char *part,
                           const char *target, const char *size)
{
    AUTO_STRING *path =
        plan->name ? (plan->traits.is_remote ? named_volume : named_data_path)(plan->name, part)
                   : NULL;
    if (!path || !plan->config->sandbox.is_persistent)
        add_users_tmpfs(argv, plan, target, size);
    else if (!mounts_have_target(&plan->mounts, target))
        mount_add_flags(&(struct mount){.source = path, (char *)target, "z"}, argv);
}

/* An unnamed container keeps the image's /root, where many images have their tools. */
static void add_folders(struct strvec *argv, const struct plan *plan)
{
    size_t memory = plan->config->sandbox.memory_mb;
    AUTO_STRING *roomy = memory ? string_format("exec,size=%zum", memory) : string_copy("exec");
    add_tmpfs(argv, plan, "/tmp", roomy);
    add_tmpfs(argv, plan, "/var/tmp", roomy);
    add_tmpfs(argv, plan, "/run",
              image_has_own_init(&plan->image) ? "exec,size=64m" : "noexec,size=64m");
    add_own_folder(argv, plan, "workspace", "/workspace", "10g");
    if (plan->name || (runs_as_host_user(plan) && !runs_as_root(plan) && !plan->home))
        add_own_folder(argv, plan, "home", "/root", "1g");
}

void docker_add_container(struct engine_command *command, const struct plan *plan,
                          const char *sandbox, const struct admitted *admitted)
{
    struct strvec *argv = &command->argv;
    bool is_air_gap = plan_is_air_gap(plan);
    STRVEC_ADD(argv, "--log-driver", "none", image_has_own_init(&plan->image) ? NULL : "--init");
    STRVEC_ADD(argv, "--hostname=" SANDBOX_HOST_NAME);
    add_limits(argv, plan);
    add_user(argv, plan);
    add_folders(argv, plan);
    add_accounts(argv, plan);
    strvec_add_all(argv, strvec_items(&admitted->flags));

    container_add_mounts(command, &plan->mounts);
    container_add_isolation(command, sandbox, is_air_gap,
                            runs_as_root(plan) && !plan->extra.is_read_only);
    if (!is_air_gap)
        container_add_link_variables(command, plan->config, &plan->image, admitted);
    container_add_variables(command,
                            strvec_items(plan->name ? &admitted->tokens : &admitted->variables));
    container_add_image(command, plan->image_name, plan->name);
}

void docker_add_workdir(struct engine_command *command, const struct plan *plan)
{
    AUTO_STRING *folder = plan->synced_path ? string_copy("/") : plan_workdir(plan);
    bool is_in_home = folder && *folder == '~';
    if (folder)
        strvec_printf(&command->argv, "--workdir=%s%s", is_in_home ? plan_home(plan) : "",
                      folder + is_in_home);
    else if (!plan->image.has_workdir || mounts_have_target(&plan->mounts, WORKSPACE))
        STRVEC_ADD(&command->argv, "--workdir=" WORKSPACE);
}

/* An image's own init writes to the standard streams, which would break the helper's. */
bool docker_uses_session(const struct plan *plan)
{
    return plan->synced_path ||
           (helper_command_wants_terminal() && (plan->name || !image_has_own_init(&plan->image)));
}

/* A client holds back the keys that would detach it. Docker's cannot do without any on a terminal,
 * so it gets ones that nobody types. */
void docker_add_session(struct engine_command *command, const struct plan *plan)
{
    bool has_terminal = helper_command_wants_terminal() && !docker_uses_session(plan);
    command->detach_flag = plan->traits.is_podman ? "--detach-keys="
                           : has_terminal         ? "--detach-keys=ctrl-^,ctrl-^,ctrl-^"
                                                  : NULL;
    STRVEC_ADD(&command->argv, "-i", has_terminal ? "-t" : NULL);
    if (!command->streams)
        STRVEC_ADD(&command->argv, command->detach_flag);
    docker_add_workdir(command, plan);
}

void docker_list_command(const struct plan *plan, const struct admitted *admitted,
                         bool with_entrypoint, struct strvec *out)
{
    if (with_entrypoint)
        strvec_add_all(out, strvec_items(&plan->image.entrypoint));
    strvec_add_all(
        out, strvec_items(admitted->command.count ? &admitted->command : &plan->image.command));
}

static bool run_on_terminal(const void *job, struct child client, int *exit_code,
                            struct error *error)
{
    return helper_command_run_attached(job, client, exit_code, error);
}

static bool run(const struct plan *plan, struct registration *sandbox,
                const struct admitted *admitted, int *exit_code, struct error *error)
{
    if (plan->name)
        return named_run(plan, sandbox, admitted, exit_code, error);

    AUTO_STRING *container = string_format("hermes-egress-%s", sandbox->name);
    AUTO_ENGINE_COMMAND command = engine_command_for_container(plan->engine, plan->streams);
    STRVEC_ADD(&command.argv, "--rm", "--name", container);
    docker_add_session(&command, plan);
    docker_add_container(&command, plan, sandbox->name, admitted);
    if (!injected_files_write(sandbox->name, error))
        return false;

    AUTO_STRVEC words = {0};
    docker_list_command(plan, admitted, true, &words);
    if (docker_uses_session(plan)) {
        struct helper_command job = {plan, sandbox, .command = strvec_items(&words)};
        STRVEC_ADD(&command.argv, INSIDE_HELPER, "session", REACH_NONE);
        return container_run_with(&command, container, sandbox->name, run_on_terminal, &job,
                                  exit_code, error);
    }
    strvec_add_all(&command.argv, strvec_items(&words));

    /* Only a plain `docker run` with no terminal is known to succeed with the container's end. */
    bool can_detach =
        plan->traits.is_podman || plan->streams || plan->extra.passed.count || isatty(STDIN_FILENO);
    return container_run(&command, container, sandbox->name, plan->time_limit, can_detach,
                         exit_code, error);
}

static bool is_remote(const struct plan *plan)
{
    struct error shows_later;
    AUTO_STRING *engine = engine_find(plan->config, plan->backend, &shows_later);
    return engine && engine_is_remote(engine);
}

#define ENGINE_BACKEND(name)                                                                       \
    {                                                                                              \
        name, TAKES_OWN_SANDBOX | TAKES_IMAGE | TAKES_ENGINE | TAKES_LIMITS, prepare,              \
            named_compare, run, .is_remote = is_remote, &named_ops                                 \
    }

const struct backend docker_backend = ENGINE_BACKEND("docker");
const struct backend podman_backend = ENGINE_BACKEND("podman");
