#include "sandbox-glue/engine/engine.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/capture.h"
#include "base/file.h"
#include "base/json.h"
#include "base/platform.h"
#include "base/process.h"
#include "tokens/store/keyring.h"

#define ENGINE_VARIABLE "HERMES_DOCKER_BINARY"

static const char *const reaching[] = {"DOCKER_HOST",     "DOCKER_CONTEXT",
                                       "DOCKER_CONFIG",   "CONTAINER_HOST",
                                       "CONTAINERS_CONF", "CONTAINERS_STORAGE_CONF",
                                       "XDG_RUNTIME_DIR", "XDG_DATA_HOME",
                                       "XDG_CONFIG_HOME", NULL};

static bool engine_is_wrapper(const char *path)
{
    AUTO_STRING *real = realpath(path, NULL);
    AUTO_STRING *own = platform_own_path();
    return bytes_ends(bytes_of(path), WRAPPER_NAME) || string_is(real, own);
}

static char *named_engine(const char *name, const char *base, const char *where,
                          struct error *error)
{
    char *path = strchr(name, '/') ? path_resolve(name, base) : process_find(name);
    if (path && access(path, X_OK) == 0 && !folder_exists(path) && !engine_is_wrapper(path))
        return path;
    error_set(error, true, "%s names %s, which is not a container engine that can be run", where,
              name);
    free(path);
    return NULL;
}

/* As Hermes would find it: its .env overrides the shell. Our wrapper stands for no engine. */
static char *hermes_engine(void)
{
    AUTO_VARIABLES shell = {0};
    AUTO_KEY_ENVIRONMENT env = {0};
    struct found_variable found;
    struct error unreadable;
    variables_add_environment(&shell, (strv)environ);
    bool is_set = key_environment_load(&env, &shell, &unreadable) &&
                  key_environment_find(&env, STRV(ENGINE_VARIABLE), &found);
    char *name = bytes_copy(is_set ? found.value : bytes_of(getenv(ENGINE_VARIABLE)));
    if (!*name || engine_is_wrapper(name))
        release_string(&name);
    return name;
}

/* Asking for Podman passes over a client that is named as something else. */
static bool suits(const char *name, bool wants_podman)
{
    const char *slash = name ? strrchr(name, '/') : NULL;
    return name && (!wants_podman || strstr(slash ? slash : name, "podman"));
}

char *engine_find(const struct config *config, const char *kind, struct error *error)
{
    AUTO_STRING *base = path_folder(config->file);
    bool wants_podman = string_is(kind, "podman");
    if (suits(config->sandbox.engine, wants_podman))
        return named_engine(config->sandbox.engine, base, "sandbox.engine", error);
    AUTO_STRING *hermes = hermes_engine();
    if (suits(hermes, wants_podman))
        return named_engine(hermes, NULL, ENGINE_VARIABLE, error);

    for (strv name = kind ? STRV(kind) : STRV("docker", "podman"); *name; name++) {
        char *path = process_find(*name);
        if (path && !engine_is_wrapper(path))
            return path;
        free(path);
    }
    error_set(
        error, false,
        "%s is not installed. Install it or bubblewrap, or give up isolation with --backend local",
        wants_podman ? "Podman"
        : kind       ? "Docker"
                     : "Docker (or Podman)");
    return NULL;
}

bool engine_call(const char *engine, strv arguments, struct buf *out, struct error *error)
{
    AUTO_STRVEC argv = {0};
    AUTO_BUF ignored = {0};
    STRVEC_ADD(&argv, engine);
    strvec_add_all(&argv, arguments);
    return capture_output(&(struct child){.argv = strvec_items(&argv)}, out ? out : &ignored,
                          error);
}

bool engine_try(const char *engine, strv arguments)
{
    struct error ignored;
    return engine_call(engine, arguments, NULL, &ignored);
}

bool engine_answers(const char *engine, struct error *error)
{
    return engine_call(engine, STRV("version"), NULL, error) ||
           fail_in(error,
                   "the container engine does not answer. Start it and check that you may use "
                   "it, or do without it with --backend bwrap. It said");
}

bool user_is_root(const char *user)
{
    struct bytes rest = bytes_of(user);
    return strv_has(STRV("", "0", "root"), bytes_cut(&rest, ':'));
}

bool engine_inspect_image(const char *engine, const char *name, struct image *out,
                          struct error *error)
{
    AUTO_BUF output = {0};
    if (!is_alnum(*name))
        return fail_usage(error, "`%s` is not the name of an image", name);
    if (!engine_call(engine, STRV("image", "inspect", name), &output, error))
        return false;

    AUTO_JSON *list = json_parse(buf_view(&output));
    const cJSON *config = json_get(json_first(list), "Config");
    out->id = bytes_copy(bytes_of(json_text(json_first(list), "Id")));
    out->has_workdir = bytes_of(json_text(config, "WorkingDir")).len > 1;
    out->has_own_user = !user_is_root(json_text(config, "User"));
    json_strvec(config, "Entrypoint", &out->entrypoint);
    json_strvec(config, "Cmd", &out->command);
    json_strvec(config, "Env", &out->environment);
    return true;
}

bool engine_get_image(const char *engine, const char *name, struct image *out, struct error *error)
{
    if (engine_inspect_image(engine, name, out, error))
        return true;

    pid_t pid;
    struct child pull = {STRV(engine, "pull", name), .in = CHILD_NULL,
                         .out = CHILD_FD(STDERR_FILENO)};
    if (error->is_usage || !engine_answers(engine, error) || !process_start(&pull, &pid, error))
        return false;
    if (process_wait(pid) != 0)
        return fail(error,
                    "the image %s is not here and cannot be pulled; name another with --image",
                    name);
    return engine_inspect_image(engine, name, out, error);
}

bool image_has_own_init(const struct image *image)
{
    return strv_has(STRV("/init", "/package/admin/s6-overlay/command/init"),
                    bytes_of(*strvec_items(&image->entrypoint)));
}

void image_set_entrypoint(struct image *image, const char *program)
{
    if (!program)
        return;
    strvec_free(&image->entrypoint);
    strvec_free(&image->command);
    STRVEC_ADD(&image->entrypoint, *program ? program : NULL);
}

void image_free(struct image *image)
{
    release_string(&image->id);
    strvec_free(&image->entrypoint);
    strvec_free(&image->command);
    strvec_free(&image->environment);
}

bool engine_container_state(const char *engine, const char *container, enum container_state *out,
                            struct error *error)
{
    AUTO_BUF output = {0};
    *out = CONTAINER_GONE;
    if (!engine_call(engine,
                     STRV("container", "inspect", "--format", "{{.State.Running}}", container),
                     &output, error))
        return strcasestr(error->text, "no such container") ||
               strcasestr(error->text, "no such object");
    *out = bytes_starts(buf_view(&output), "true") ? CONTAINER_RUNNING : CONTAINER_STOPPED;
    return true;
}

void engine_note(const char *engine, struct sandbox_spec *spec)
{
    AUTO_STRVEC environment = {0};
    for (strv name = reaching; *name; name++)
        if (getenv(*name))
            strvec_set(&environment, bytes_of(*name), bytes_of(getenv(*name)));
    string_assign(&spec->engine, engine);
    strvec_assign(&spec->engine_environment, strvec_items(&environment));
}

const char *engine_of(const struct sandbox_spec *spec)
{
    for (strv name = reaching; *name; name++) {
        const char *value = strv_value(strvec_items(&spec->engine_environment), *name);
        if (value)
            setenv(*name, value, true);
        else
            unsetenv(*name);
    }
    return spec->engine;
}
