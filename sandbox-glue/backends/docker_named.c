/* A named sandbox: one long-lived container, in which each `run` is an `exec`. */
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/say.h"
#include "sandbox-glue/backends/docker.h"
#include "sandbox-glue/backends/helper_command.h"
#include "sandbox-glue/engine/exec_transport.h"
#include "sandbox-glue/launch/injected_files.h"
#include "sandbox-glue/link/foreground.h"
#include "sandbox-glue/link/helper_path.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/link/protocol.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"
#include "state/sandbox_spec.h"

char *named_data_path(const char *sandbox, const char *part)
{
    return string_format("%s/%s%s%s", state_path(STATE_DATA), sandbox, part ? "/" : "",
                         part ? part : "");
}

char *named_volume(const char *sandbox, const char *part)
{
    AUTO_STRING *home = container_home_label();
    return string_format("hermes-egress-%s-%s-%s", strchr(home, '=') + 1, sandbox, part);
}

/* A key may stand in them, and the spec is a file. */
static void describe_extra_args(strv flags, struct strvec *out)
{
    AUTO_BUF text = GUARDED_BUF;
    unsigned char digest[crypto_generichash_BYTES_MIN];
    char hex[2 * sizeof digest + 1];
    strv_join(flags, "\n", &text);
    crypto_generichash(digest, sizeof digest, (const unsigned char *)buf_string(&text),
                       buf_len(&text), NULL, 0);
    strvec_printf(out, "extra arguments=%zu words (digest %.8s)", strv_count(flags),
                  sodium_bin2hex(hex, sizeof hex, digest, sizeof digest));
}

/* What is fixed when a container is made, as WHAT=VALUE. */
static void describe(const struct plan *plan, struct strvec *out)
{
    const struct sandbox_settings *settings = &plan->config->sandbox;
    AUTO_STRVEC mounts = {0};
    AUTO_BUF mount_list = {0};
    mounts_describe(&plan->mounts, &mounts);
    strv_join(strvec_items(&mounts), " ", &mount_list);

    struct bytes id = bytes_of(plan->image.id);
    bytes_skip(&id, "sha256:");
    strvec_printf(out, "image=%.*s", BYTES_ARG(bytes_first(id, 12)));
    strvec_printf(out, "mounts=%s", mounts.count ? buf_string(&mount_list) : "none");
    strvec_printf(out, "network=%s",
                  plan_is_air_gap(plan) ? "air gap"
                  : plan->streams       ? "stream link"
                                        : "link");
    strvec_printf(out, "persistence=%s", settings->is_persistent ? "on" : "off");
    strvec_printf(out, "user=%s", settings->runs_as_host_user ? "the host's" : "the usual");
    strvec_printf(out, "limits=%g cores, %zu MB of memory, %zu MB of disk", settings->cores,
                  settings->memory_mb, settings->disk_mb);
    describe_extra_args(strvec_items(&plan->extra.passed), out);
    strvec_printf(out, "engine=%s", plan->traits.is_podman ? "podman" : "docker");
}

/* Making it anew would end its processes and lose what was installed, so that is left to the user.
 */
bool named_compare(const struct plan *plan, struct sandbox_spec *spec, struct error *error)
{
    AUTO_STRVEC wanted = {0};
    describe(plan, &wanted);

    for (strv entry = strvec_items(&wanted); *entry; entry++) {
        struct bytes now = bytes_of(*entry);
        AUTO_STRING *what = bytes_copy(bytes_cut(&now, '='));
        const char *then = strv_value(strvec_items(&spec->made_with), what);
        enum container_state state;
        if (!then || bytes_is(now, then))
            continue;
        if (!engine_container_state(spec->engine, spec->container, &state, error))
            return false;
        return state == CONTAINER_GONE ||
               fail_usage(error,
                          "the %s of the sandbox %s changed: it was made with %s, and is now "
                          "asked for with %s. Run `hermes-egress sandbox rm %s` to make it anew%s",
                          what, plan->name, then, now.ptr, plan->name,
                          spec->is_persistent ? "; /workspace and /root are kept" : "");
    }
    return true;
}

/* They stand under the private state folder, so their mode only lets in the container's user. */
static bool make_data_folders(const struct plan *plan, const struct sandbox_spec *spec,
                              struct error *error)
{
    AUTO_STRING *home = named_data_path(plan->name, "home");
    AUTO_STRING *workspace = named_data_path(plan->name, "workspace");
    AUTO_STRING *origin = named_data_path(plan->name, "record.json");
    mode_t mode = plan->image.has_own_user || plan->extra.user ? 0777 : 0755;
    return folder_make(home, mode, error) && folder_make(workspace, mode, error) &&
           sandbox_spec_write(origin, spec, error);
}

static bool create(const struct plan *plan, struct registration *sandbox,
                   const struct admitted *admitted, struct error *error)
{
    const struct sandbox_settings *settings = &plan->config->sandbox;
    AUTO_STRING *container =
        string_format("hermes-egress-%s-%06x", plan->name, randombytes_uniform(1 << 24));
    AUTO_STRVEC made_with = {0};
    AUTO_STRVEC guarded = {0};
    AUTO_STRING *data = named_data_path(plan->name, NULL);
    bool had_data = file_exists(data);
    describe(plan, &made_with);
    mounts_guarded(&plan->mounts, &guarded);

    struct sandbox_spec *spec = sandbox->spec;
    engine_note(plan->engine, spec);
    string_assign(&spec->container, container);
    string_assign(&spec->image, plan->image_name);
    spec->is_persistent = settings->is_persistent;
    spec->streams = plan->streams;
    spec->is_remote = plan->traits.is_remote;
    strvec_assign(&spec->made_with, strvec_items(&made_with));
    strvec_assign(&spec->guarded, strvec_items(&guarded));
    spec->is_durable = true; /* first, so that no container is without a spec */

    AUTO_ENGINE_COMMAND command = engine_command_for_container(plan->engine, plan->streams);
    STRVEC_ADD(&command.argv, "--name", container, plan->streams ? NULL : "-d");
    docker_add_workdir(&command, plan);
    docker_add_container(&command, plan, plan->name, admitted);
    if (image_has_own_init(&plan->image))
        strvec_add_all(&command.argv, strvec_items(&plan->image.entrypoint));
    STRVEC_ADD(&command.argv, INSIDE_HELPER, "idle");

    AUTO_BUF id = {0};
    if ((!settings->is_persistent || make_data_folders(plan, spec, error)) &&
        sandbox_spec_save(plan->name, spec, error) && injected_files_write(plan->name, error) &&
        container_create(&command, container, plan->name, &id, error) &&
        (!plan->streams || engine_call(plan->engine, STRV("start", container), NULL, error)))
        return true;

    spec->is_durable = false;
    engine_try(plan->engine, STRV("rm", "-f", "-v", container));
    if (!had_data)
        folder_remove(data);
    return false;
}

/* A text that changes when one of the guarded files does. */
static char *stamp_guarded(const struct plan *plan)
{
    uint64_t sum = 0;
    LIST_EACH (struct mount, mount, &plan->mounts.all, node)
        if (mount->is_implied && mount->is_read_only)
            sum = sum * 31 + file_stamp(mount->source);
    return string_format("%llx", (unsigned long long)sum);
}

/* Replacing a file on the host, as `git config` does, detaches the mount that made it read-only.
 * Only a restart mounts it again, and we end no other command for that. */
static bool stop_if_unguarded(const struct plan *plan, const struct registration *sandbox,
                              enum container_state *state, struct error *error)
{
    struct sandbox_spec *spec = sandbox->spec;
    AUTO_STRING *stamp = stamp_guarded(plan);
    AUTO_STRVEC check = {0};
    if (!spec->guarded.count || !sandbox->is_alone || string_is(stamp, spec->guarded_stamp))
        return true;

    STRVEC_ADD(&check, "exec", spec->container, INSIDE_HELPER, "attend", "check");
    strvec_add_all(&check, strvec_items(&spec->guarded));
    STRVEC_ADD(&check, "--", INSIDE_HELPER, "git-credential", "none", "none");
    if (*state == CONTAINER_RUNNING && !engine_try(plan->engine, strvec_items(&check))) {
        say("a read-only file of %s, such as git's config, was replaced on the host. The sandbox "
            "could write to it since, and is restarted to protect it again",
            plan->name);
        if (!engine_call(plan->engine, STRV("stop", "-t", "2", spec->container), NULL, error))
            return false;
        *state = CONTAINER_STOPPED;
    }
    string_assign(&spec->guarded_stamp, stamp);
    return sandbox_spec_save(plan->name, spec, error);
}

static bool bring_up(const struct plan *plan, struct registration *sandbox,
                     const struct admitted *admitted, struct error *error)
{
    const char *container = sandbox->spec->container;
    enum container_state state = CONTAINER_GONE;
    if (container && (!engine_container_state(plan->engine, container, &state, error) ||
                      !stop_if_unguarded(plan, sandbox, &state, error)))
        return false;

    if (state == CONTAINER_GONE && !create(plan, sandbox, admitted, error))
        return fail_in(error, "cannot make the sandbox %s", plan->name);
    if (state == CONTAINER_STOPPED && !injected_files_write(plan->name, error))
        return false;
    if (state != CONTAINER_GONE &&
        !exec_transport_reinject(plan->engine, sandbox->spec, plan->name, &plan->mounts,
                                 state == CONTAINER_STOPPED, error))
        return false;
    if (state == CONTAINER_STOPPED &&
        !engine_call(plan->engine, STRV("start", container), NULL, error))
        return fail_in(error, "cannot start the sandbox %s", plan->name);
    return exec_transport_connect(plan->engine, sandbox->spec, plan->name, error) &&
           (plan_is_air_gap(plan) || sandbox_await_link(plan->name, error));
}

struct exec_target {
    const char *engine, *container;
    char id[16];
};

static void signal_session(const void *owner, int number)
{
    const struct exec_target *target = owner;
    AUTO_STRING *text = string_format("%d", number);
    engine_try(target->engine,
               STRV("exec", target->container, INSIDE_HELPER, "signal", target->id, text));
}

static void end_session(const void *target)
{
    signal_session(target, SIGKILL);
}

bool named_run(const struct plan *plan, struct registration *sandbox,
               const struct admitted *admitted, int *exit_code, struct error *error)
{
    if (!bring_up(plan, sandbox, admitted, error))
        return false;
    registration_ready(sandbox);
    if (foreground_pending_signal()) {
        *exit_code = 128 + foreground_pending_signal();
        return true;
    }

    struct exec_target target = {plan->engine, .container = sandbox->spec->container};
    snprintf(target.id, sizeof target.id, "%08x", randombytes_random());
    AUTO_ENGINE_COMMAND command = engine_command_new(plan->engine, "exec");
    docker_add_session(&command, plan);
    if (!plan_is_air_gap(plan))
        container_add_link_variables(&command, plan->config, &plan->image, admitted);
    container_add_variables(&command, strvec_items(&admitted->variables));
    STRVEC_ADD(&command.argv, target.container, INSIDE_HELPER, "attend", target.id);
    strvec_add_all(&command.argv, strvec_items(&sandbox->spec->guarded));
    STRVEC_ADD(&command.argv, "--");

    AUTO_STRVEC words = {0};
    struct child client;
    docker_list_command(plan, admitted, !image_has_own_init(&plan->image), &words);
    if (docker_uses_session(plan)) {
        struct helper_command job = {plan, sandbox, .command = strvec_items(&words)};
        STRVEC_ADD(&command.argv, INSIDE_HELPER, "session", REACH_SHARED);
        return engine_command_child(&command, &client, error) &&
               helper_command_run_attached(&job, client, exit_code, error);
    }

    strvec_add_all(&command.argv, strvec_items(&words));
    struct foreground_child foreground = {.time_limit = plan->time_limit,
                                          .pass_on = signal_session,
                                          .end = end_session,
                                          .what = &target};
    if (!engine_command_child(&command, &client, error))
        return false;

    /* Ctrl-C would end the client and leave the command; but only the foreground may read a
     * terminal. */
    client.own_group = !isatty(STDIN_FILENO);
    struct cleanup_process cleanup_process = cleanup_process_start(end_session, &target);
    bool finished = process_start(&client, &foreground.pid, error) &&
                    foreground_wait(&foreground, exit_code, error);
    cleanup_process_stop(&cleanup_process);
    return finished;
}

static bool state_of(UNUSED const char *sandbox, const struct sandbox_spec *spec,
                     enum container_state *out, struct error *error)
{
    return engine_container_state(engine_of(spec), spec->container, out, error);
}

static bool stop(const char *sandbox, const struct sandbox_spec *spec, struct error *error)
{
    const char *engine = engine_of(spec), *container = spec->container;
    enum container_state state;
    if (!engine_container_state(engine, container, &state, error) ||
        (state == CONTAINER_RUNNING &&
         !engine_call(engine, STRV("stop", "-t", "2", container), NULL, error)))
        return false;
    sandbox_unlink(sandbox, NULL);
    return true;
}

static bool remove_container(const char *sandbox, const struct sandbox_spec *spec,
                             UNUSED bool will_purge, struct error *error)
{
    const char *engine = engine_of(spec), *container = spec->container;
    enum container_state state;
    if (!engine_container_state(engine, container, &state, error) ||
        (state != CONTAINER_GONE &&
         !engine_call(engine, STRV("rm", "-f", "-v", container), NULL, error)))
        return false;
    sandbox_forget(sandbox);
    return true;
}

/* What the container's root wrote, only a container's root can remove. */
static bool empty_from_inside(const char *sandbox, const char *part,
                              const struct sandbox_spec *origin, struct error *error)
{
    AUTO_STRING *path = named_data_path(sandbox, part);
    AUTO_STRING *helper = helper_find(origin->machine, error);
    AUTO_STRVEC argv = {0};
    AUTO_STRING *volume = named_volume(sandbox, part);
    if (origin->is_remote)
        return engine_call(engine_of(origin), STRV("volume", "rm", "-f", volume), NULL, error);
    if (folder_remove(path))
        return true;
    if (!helper || !origin->engine || !origin->image)
        return false;

    STRVEC_ADD(&argv, "run", "--rm", "--network=none", "--user=0", "--pull=never", "--entrypoint",
               "/helper");
    mount_add_flags(&(struct mount){.source = helper, "/helper", "ro", true}, &argv);
    mount_add_flags(&(struct mount){.source = path, "/data", "z"}, &argv);
    STRVEC_ADD(&argv, origin->image, "empty", "/data");
    return engine_call(engine_of(origin), strvec_items(&argv), NULL, error);
}

static bool purge(const char *sandbox, const struct sandbox_spec *origin, struct error *error)
{
    AUTO_STRING *folder = named_data_path(sandbox, NULL);

    /* The spec goes last, as another attempt needs it. */
    if (empty_from_inside(sandbox, "home", origin, error) &&
        empty_from_inside(sandbox, "workspace", origin, error) && folder_remove(folder))
        return true;
    return !origin->is_remote &&
           fail(error, "%s holds files that are not yours; remove it with sudo", folder);
}

const struct lasting_ops named_ops = {state_of, stop, remove_container, purge};
