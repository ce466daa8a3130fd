/* The wrapper's `exec`. Each gets the tokens as they are now. */
#include <stdlib.h>

#include "base/file.h"
#include "base/say.h"
#include "sandbox-glue/docker_wrapper/hermes_script.h"
#include "sandbox-glue/docker_wrapper/wrapper.h"
#include "sandbox-glue/engine/exec_transport.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"
#include "state/sandbox_spec.h"

/* Where the script stands in `bash [-l] -c SCRIPT`; 0 for any other command. */
static size_t script_index(const struct strvec *command)
{
    strv argv = strvec_items(command);
    size_t flag = command->count == 4 && string_is(argv[1], "-l") ? 2 : 1;
    return command->count == flag + 2 && string_is(argv[0], "bash") && string_is(argv[flag], "-c")
               ? flag + 1
               : 0;
}

static void add_command(const struct admitted *admitted, struct strvec *argv)
{
    size_t at = script_index(&admitted->command);
    for (size_t i = 0; i < admitted->command.count; i++) {
        AUTO_BUF script = {0};
        struct bytes word = bytes_of(admitted->command.items[i]);
        if (at && i == at) {
            hermes_script_renew_tokens(word, strvec_items(&admitted->tokens), &script);
            word = buf_view(&script);
        }
        strvec_add(argv, word);
    }
}

/* Says once for each container why a variable is missing, with a command whose output the model
 * reads. The spec keeps the notice for `doctor`. */
static bool report_left_out(const struct admitted *admitted, const struct registration *sandbox,
                            struct error *error)
{
    if (admitted->left_out.count == 0)
        return true;
    size_t at = script_index(&admitted->command);
    bool is_read = !at || !hermes_script_is_internal(bytes_of(admitted->command.items[at]));
    for (strv each = strvec_items(&admitted->left_out); *each; each++) {
        struct bytes why = bytes_of(*each);
        AUTO_STRING *name = bytes_copy(bytes_cut(&why, '='));
        AUTO_STRING *notice = string_format("Hermes' commands run without %s. %s", name, why.ptr);
        strvec_set(&sandbox->spec->left_out, bytes_of(name), bytes_of(notice));
        if (is_read && !strv_has(strvec_items(&sandbox->spec->left_out_told), bytes_of(name))) {
            say("%s", notice);
            STRVEC_ADD(&sandbox->spec->left_out_told, name);
        }
    }
    return sandbox_spec_save(sandbox->name, sandbox->spec, error);
}

static bool check_flags(const struct engine_flags *flags, struct error *error)
{
    if (flags->volumes.count || flags->name || flags->entrypoint || flags->is_air_gap)
        return fail_usage(error,
                          "`exec` cannot change a container's mounts, name, entrypoint or network");
    return flags->operands.count >= 2 ||
           fail_usage(error, "`exec` needs a container and a command");
}

/* The folders that Hermes keeps for /root and /workspace hold what the sandbox wrote. Judging those
 * would let a `chmod 600 .env` inside refuse every command, the one that undoes it too. */
static bool is_the_sandboxs_own(const char *source)
{
    const char *chosen = getenv("TERMINAL_SANDBOX_DIR");
    AUTO_STRING *folder = chosen && *chosen ? path_resolve(chosen, NULL)
                                            : path_join(state_path(HERMES_FOLDER), "sandboxes");
    AUTO_STRING *real = realpath(folder, NULL);
    struct bytes rest = bytes_of(source);
    return real && bytes_skip(&rest, real) && bytes_starts(rest, "/docker/");
}

/* A key may have come into a mounted folder since the container started. One that is gone shows
 * nothing: Hermes mounts temporary copies, and the container outlives them. */
static bool judge_mounts(const struct call *call, const struct sandbox_spec *spec,
                         struct error *error)
{
    AUTO_STRVEC volumes = {0};
    AUTO_MOUNTS mounts = {0};
    for (strv volume = strvec_items(&spec->volumes); *volume; volume++) {
        struct bytes rest = bytes_of(*volume);
        AUTO_STRING *source = bytes_copy(bytes_cut(&rest, ':'));
        if (*source != '/' || (file_exists(source) && !is_the_sandboxs_own(source)))
            STRVEC_ADD(&volumes, *volume);
    }
    return call_judge_volumes(call, strvec_items(&volumes), &mounts, error);
}

/* What Hermes makes of a container that has stopped is left to the engine's own answer. */
static bool renew_stream(const struct call *call, const struct registration *sandbox,
                         struct error *error)
{
    enum container_state state;
    if (!sandbox->spec->streams)
        return true;
    return engine_container_state(call->engine, wrapped_container(sandbox->spec), &state, error) &&
           (state != CONTAINER_RUNNING ||
            (exec_transport_reinject(call->engine, sandbox->spec, sandbox->name, NULL, false,
                                     error) &&
             exec_transport_connect(call->engine, sandbox->spec, sandbox->name, error)));
}

bool wrapper_exec(struct call *call, struct error *error)
{
    AUTO_ENGINE_FLAGS flags = {0};
    AUTO_ADMITTED admitted = {0};
    struct registration sandbox = NO_REGISTRATION;
    bool is_admitted =
        engine_flags_parse(call->rest, &flags, error) && check_flags(&flags, error) &&
        wrapped_claim(call, flags.operands.items[0], &sandbox, error) &&
        judge_mounts(call, sandbox.spec, error) &&
        call_admit(call, &flags, strvec_items(&flags.operands) + 1, &sandbox, &admitted, error) &&
        renew_stream(call, &sandbox, error) && report_left_out(&admitted, &sandbox, error);
    AUTO_STRING *container = is_admitted ? string_copy(wrapped_container(sandbox.spec)) : NULL;
    registration_close(&sandbox, NULL);
    if (!is_admitted)
        return false;

    call_succeed(call);
    struct child client;
    AUTO_ENGINE_COMMAND command = engine_command_new(call->engine, "exec");
    STRVEC_ADD(&command.argv, flags.detaches ? "-d" : NULL);
    strvec_add_all(&command.argv, strvec_items(&admitted.flags));
    container_add_variables(&command, strvec_items(&admitted.variables));
    STRVEC_ADD(&command.argv, container);
    add_command(&admitted, &command.argv);
    return engine_command_child(&command, &client, error) && call_become_engine(&client, error);
}
