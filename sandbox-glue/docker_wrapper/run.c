/* The wrapper's `run`, `create`, `start` and `restart`. */
#include <sodium.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "config/values.h"
#include "proxy/ipc/status.h"
#include "sandbox-glue/docker_wrapper/wrapper.h"
#include "sandbox-glue/engine/exec_transport.h"
#include "state/sandbox_folder.h"
#include "state/sandbox_spec.h"
#include "tokens/store/store.h"

static bool judge_places(const struct call *call, strv volumes, struct mounts *mounts,
                         struct error *error)
{
    AUTO_STRING *base = path_folder(call->config->file);
    mounts->are_from_hermes = true;
    mounts_lift(mounts, call->config->sandbox.unsafe_mounts, base);
    for (; *volumes; volumes++)
        if (!mounts_add_spec(mounts, *volumes, NULL, error))
            return false;
    return mounts_judge(mounts, call->config, call->engine, error);
}

bool call_judge_volumes(const struct call *call, strv volumes, struct mounts *mounts,
                        struct error *error)
{
    return judge_places(call, volumes, mounts, error) && mounts_search(mounts, call->config, error);
}

bool wrapper_would_run(strv argv, struct error *error)
{
    AUTO_CALL call = {0};
    AUTO_ENGINE_FLAGS flags = {0};
    AUTO_MOUNTS mounts = {0};
    if (!call_load(&call, error) || !engine_flags_parse(argv, &flags, error) ||
        !judge_places(&call, strvec_items(&flags.volumes), &mounts, error) ||
        !admission_check_own_variables(strvec_items(&flags.variables), error))
        return false;

    AUTO_JSON *status = daemon_status(false, error);
    if (!json_flag(status, "running"))
        return status;

    /* The shared listener's tokens stand for those that the container would get. */
    AUTO_ADMITTED admitted = {0};
    struct admission_request request = {SHARED_HOLDER, strvec_items(&flags.variables),
                                        .exposed = call.config->sandbox.exposed};
    return mounts_search(&mounts, call.config, error) &&
           admit_as(ADMIT_HERMES_TRIAL, &request, &admitted, error);
}

static void fill_spec(const struct call *call, const struct engine_flags *flags,
                      const struct mounts *mounts, const char *container, struct sandbox_spec *spec)
{
    AUTO_STRVEC volumes = {0};
    mounts_describe(mounts, &volumes);
    engine_note(call->engine, spec);
    string_assign(&spec->backend, strstr(call->engine, "podman") ? "podman" : "docker");
    string_assign(&spec->container, container);
    string_assign(&spec->image, flags->operands.items[0]);
    spec->is_wrapped = true;
    spec->is_air_gap = flags->is_air_gap || !call->config->sandbox.has_network;
    strvec_assign(&spec->volumes, strvec_items(&volumes));
    strvec_assign(&spec->host_ports, call->config->sandbox.host_ports);
}

static bool has_ended(const struct call *call, const char *container)
{
    enum container_state state;
    struct error unknown;
    return engine_container_state(call->engine, container, &state, &unknown) &&
           state != CONTAINER_RUNNING;
}

/* A container that has ended, before or meanwhile, needs none. */
static bool await_link(const struct call *call, const char *sandbox, const char *container,
                       struct error *error)
{
    return has_ended(call, container) || sandbox_await_link(sandbox, error) ||
           has_ended(call, container);
}

/* The container outlives this call, unless the engine has removed it or never made it. */
static bool settle(struct call *call, struct registration *sandbox, bool awaits_link,
                   struct error *error)
{
    AUTO_BUF answer = {0};
    struct error gone;
    bool exists = engine_call(call->engine,
                              STRV("container", "inspect", "--format", "{{.Id}} {{.State.Running}}",
                                   sandbox->spec->container),
                              &answer, &gone);
    struct bytes running = buf_view(&answer);
    AUTO_STRING *id = bytes_copy(bytes_cut(&running, ' '));

    string_assign(&sandbox->spec->container_id, id);
    sandbox->spec->is_durable = exists;
    return sandbox_spec_save(sandbox->name, sandbox->spec, error) &&
           (!awaits_link || !bytes_starts(running, "true") || sandbox->spec->is_air_gap ||
            sandbox_await_link(sandbox->name, error) || has_ended(call, id));
}

/* What `run` would do, in the steps that the stream link needs. */
static bool create_and_start(struct call *call, const struct engine_flags *flags,
                             struct engine_command *command, const struct registration *sandbox,
                             struct error *error)
{
    const char *engine = call->engine, *container = sandbox->spec->container;
    bool starts = string_is(call->verb, "run");
    AUTO_BUF id = {0};
    if (!container_create(command, container, sandbox->name, &id, error)) {
        if (buf_len(&id))
            engine_try(engine, STRV("rm", "-f", "-v", container));
        return false;
    }
    if (starts && !command->injection.is_air_gap &&
        !exec_transport_ensure(engine, container, sandbox->name, true, error))
        return false;
    if (starts && !flags->detaches)
        return call_run_engine(
            call,
            &(struct child){
                .argv = STRV(engine, "start", flags->is_interactive ? "-ai" : "-a", container)},
            error);
    return (!starts || engine_call(engine, STRV("start", container), NULL, error)) &&
           (fd_write(STDOUT_FILENO, buf_view(&id)) || fail_errno(error, "cannot write"));
}

static bool make_container(struct call *call, const struct engine_flags *flags,
                           const struct mounts *mounts, const struct image *image,
                           struct registration *sandbox, struct error *error)
{
    AUTO_ADMITTED admitted = {0};
    AUTO_STRVEC program = {0};
    strvec_add_all(&program, strvec_items(&image->entrypoint));
    strvec_add_all(&program, flags->operands.count > 1 ? strvec_items(&flags->operands) + 1
                                                       : strvec_items(&image->command));
    if (program.count == 0)
        return fail_usage(error, "the image has no command of its own; name one");
    if (!registration_serve(sandbox, error) ||
        !call_admit(call, flags, strvec_items(&program), sandbox, &admitted, error) ||
        !injected_files_write(sandbox->name, error))
        return false;

    bool is_air_gap = sandbox->spec->is_air_gap;
    bool is_root = flags->user ? user_is_root(flags->user) : !image->has_own_user;
    bool streams = sandbox->spec->streams;
    AUTO_ENGINE_COMMAND command = engine_command_new(call->engine, streams ? "create" : call->verb);
    command.streams = streams;
    STRVEC_ADD(&command.argv, flags->detaches && !streams ? "-d" : NULL);
    strvec_add_all(&command.argv, strvec_items(&admitted.flags));
    STRVEC_ADD(&command.argv, "--name", sandbox->spec->container);
    container_add_mounts(&command, mounts);
    container_add_isolation(&command, sandbox->name, is_air_gap, is_root && !flags->is_read_only);
    if (!is_air_gap)
        container_add_link_variables(&command, call->config, image, &admitted);
    container_add_variables(&command, strvec_items(&admitted.variables));
    container_add_image(&command, flags->operands.items[0], true);
    strvec_add_all(&command.argv, strvec_items(&admitted.command));

    struct child client;
    registration_ready(sandbox);
    return (streams ? create_and_start(call, flags, &command, sandbox, error)
                    : engine_command_child(&command, &client, error) &&
                          call_run_engine(call, &client, error)) &&
           settle(call, sandbox, flags->detaches && call->exit_code == 0, error);
}

/* These name things, so a token cannot take a key's place in them. */
static bool check_names(const struct engine_flags *flags, struct error *error)
{
    AUTO_STRVEC texts = {0};
    AUTO_TOKENIZED tokenized = {0};
    STRVEC_ADD(&texts, flags->operands.items[0], flags->name);
    strvec_add_all(&texts, strvec_items(&flags->volumes));
    return tokenize_request(NULL, strvec_items(&texts), &tokenized, error) &&
           (tokenized.replaced.count == 0 ||
            fail_usage(error, "the key of %s is in the name of the container, its image or a mount",
                       tokenized.replaced.items[0]));
}

bool wrapper_run(struct call *call, struct error *error)
{
    AUTO_ENGINE_FLAGS flags = {0};
    AUTO_MOUNTS mounts = {0};
    CLEANUP(image_free) struct image image = {0};
    if (!engine_flags_parse(call->rest, &flags, error) ||
        !(flags.operands.count || fail_usage(error, "`%s` needs an image", call->verb)) ||
        !call->ensure_daemon(true, error) || !check_names(&flags, error) ||
        !call_judge_volumes(call, strvec_items(&flags.volumes), &mounts, error) ||
        !(flags.never_pulls ? engine_inspect_image : engine_get_image)(
            call->engine, flags.operands.items[0], &image, error))
        return false;
    image_set_entrypoint(&image, flags.entrypoint);

    struct engine_traits traits;
    bool streams;
    if (!engine_traits(call->engine, flags.operands.items[0], &traits, error) ||
        !container_choose_link(call->config, &traits, &flags, &mounts, &streams, error))
        return false;

    /* The sandbox has its container's name, unless that is taken or cannot be a sandbox's. */
    AUTO_STRING *fresh = string_format("hermes-%08x", randombytes_random());
    const char *container = flags.name ? flags.name : fresh;
    AUTO_STRING *folder = sandbox_path(container, NULL);
    bool is_free = holder_name_is_valid(bytes_of(container)) &&
                   !string_is(container, SHARED_HOLDER) && !file_exists(folder);
    enum container_state state = CONTAINER_GONE;
    if (flags.name && !engine_container_state(call->engine, container, &state, error))
        return false;
    if (state != CONTAINER_GONE)
        return fail(error, "the container name %s is already in use", container);

    AUTO_STRING *stale = wrapped_find(container);
    if (stale)
        sandbox_forget(stale);

    struct registration sandbox = NO_REGISTRATION;
    bool made = registration_claim(
        &sandbox, is_free || string_is(stale, container) ? container : fresh, error);
    if (made) {
        fill_spec(call, &flags, &mounts, container, sandbox.spec);
        sandbox.spec->streams = streams;
        string_assign(&sandbox.spec->machine, traits.machine);
        made = make_container(call, &flags, &mounts, &image, &sandbox, error);
    }
    registration_close(&sandbox, NULL);
    return made;
}

static bool ensure_exec_transport(const struct call *call, const char *sandbox, struct error *error)
{
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(sandbox);
    return !spec->streams || spec->is_air_gap ||
           exec_transport_ensure(call->engine, wrapped_container(spec), sandbox, true, error);
}

/* The last exec transport may be on its way out, and decides that under this lock. */
static bool succeed_exec_transport(const struct call *call, const char *sandbox,
                                   struct error *error)
{
    AUTO_FD setup = sandbox_lock_setup(sandbox);
    return ensure_exec_transport(call, sandbox, error);
}

/* The engine resolves a mount's path anew at each start, so it is judged anew. */
static bool prepare_start(struct call *call, const char *container, struct strvec *argv,
                          struct strvec *linked, struct error *error)
{
    AUTO_MOUNTS mounts = {0};
    struct registration sandbox = NO_REGISTRATION;
    bool is_ready =
        wrapped_claim(call, container, &sandbox, error) &&
        call_judge_volumes(call, strvec_items(&sandbox.spec->volumes), &mounts, error) &&
        ensure_exec_transport(call, sandbox.name, error);
    if (is_ready)
        STRVEC_ADD(argv, wrapped_container(sandbox.spec));
    if (is_ready && !sandbox.spec->is_air_gap)
        STRVEC_ADD(linked, sandbox.name, wrapped_container(sandbox.spec));
    registration_close(&sandbox, NULL);
    return is_ready;
}

/* Other flags, such as Podman's --all, could start containers that are not named. */
static bool pass_start_flag(strv *rest, struct strvec *argv, struct error *error)
{
    strv switches = STRV("-a", "-i", "-ai", "-ia", "--attach", "--interactive");
    strv valued = STRV("-t", "--time", "--timeout", "-s", "--signal", "--detach-keys");
    struct bytes word = bytes_of(**rest), flag = bytes_take_until(&word, "=");
    if (!strv_has(switches, flag) && !strv_has(valued, flag))
        return fail_usage(error, "%s is refused: it is not known to leave the isolation intact",
                          value_shown(**rest));
    STRVEC_ADD(argv, **rest);
    if (strv_has(valued, flag) && word.len == 0 && (*rest)[1]) {
        ++*rest;
        STRVEC_ADD(argv, **rest);
    }
    return true;
}

bool wrapper_start(struct call *call, struct error *error)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC linked = {0}; /* each sandbox, and then its container */
    STRVEC_ADD(&argv, call->engine, call->verb);
    for (strv rest = call->rest; *rest; rest++)
        if (**rest == '-' ? !pass_start_flag(&rest, &argv, error)
                          : !prepare_start(call, *rest, &argv, &linked, error))
            return false;
    if (!call_run_engine(call, &(struct child){.argv = strvec_items(&argv)}, error))
        return false;

    for (strv pair = strvec_items(&linked); *pair && call->exit_code == 0; pair += 2)
        if (!succeed_exec_transport(call, pair[0], error) ||
            !await_link(call, pair[0], pair[1], error))
            return false;
    return true;
}
