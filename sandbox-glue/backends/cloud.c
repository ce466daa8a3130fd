/* The backends of Modal, Daytona and Vercel. An adapter in Python, from cloud/, does all that
 * speaks to the vendor; cloud/__main__.py describes how it is called. */
#include "base/capture.h"
#include "base/file.h"
#include "base/json.h"
#include "base/process.h"
#include "base/say.h"
#include "sandbox-glue/backends/docker.h"
#include "sandbox-glue/backends/helper_command.h"
#include "sandbox-glue/link/helper_path.h"

static bool add_adapter(const struct config *config, const char *vendor, const char *verb,
                        const cJSON *settings, struct strvec *argv, struct error *error)
{
    AUTO_STRING *named = strchr(config->sandbox.python, '/')
                             ? config_resolve_path(config, config->sandbox.python)
                             : NULL;
    AUTO_STRING *python = named ? string_copy(named) : process_find(config->sandbox.python);
    AUTO_STRING *adapters = installed_file_find("cloud", error);
    AUTO_STRING *text = must(cJSON_PrintUnformatted(settings));
    if (!python || !file_exists(python))
        return fail(error,
                    "the %s backend needs Python, and there is no %s; name it in sandbox.python",
                    vendor, config->sandbox.python);
    STRVEC_ADD(argv, python, "-B", adapters, vendor, verb, text);
    return adapters;
}

static struct sandbox_spec *read_origin(const char *sandbox)
{
    AUTO_STRING *path = named_data_path(sandbox, "record.json");
    return sandbox_spec_read(path);
}

/* One that is on record stays, even if this machine's name changes. */
static char *name_at_vendor(const char *sandbox)
{
    AUTO_SANDBOX_SPEC *origin = read_origin(sandbox);
    return origin->container && !origin->engine ? string_copy(origin->container)
                                                : remote_name(sandbox);
}

static cJSON *identify(const char *sandbox)
{
    cJSON *settings = must(cJSON_CreateObject());
    AUTO_STRING *name = name_at_vendor(sandbox);
    AUTO_STRING *notes = named_data_path(sandbox, "cloud.json");
    json_add_text(settings, "name", name);
    json_add_text(settings, "notes", notes);
    return settings;
}

static bool call(const char *sandbox, const char *vendor, const char *verb, struct buf *answer,
                 struct error *error)
{
    AUTO_CONFIG *config = config_load_or_empty(error);
    AUTO_JSON *settings = identify(sandbox);
    AUTO_STRVEC argv = {0};
    AUTO_BUF ignored = {0};
    return config && add_adapter(config, vendor, verb, settings, &argv, error) &&
           capture_output(&(struct child){.argv = strvec_items(&argv)}, answer ? answer : &ignored,
                          error);
}

/* Vercel takes only images of its own registry, so it gets no default of ours. */
static char *choose_image(const struct plan *plan, struct error *error)
{
    const struct sandbox_settings *settings = &plan->config->sandbox;
    const char *own = plan->kind == &modal_backend     ? settings->modal_image
                      : plan->kind == &daytona_backend ? settings->daytona_image
                                                       : settings->vercel_image;
    if (plan->asked_image || own || plan->kind == &vercel_backend)
        return string_copy(plan->asked_image ? plan->asked_image : own ? own : "");
    return docker_default_image(plan->config, error);
}

static bool prepare(struct plan *plan, struct error *error)
{
    if (plan->kind == &modal_backend && string_is(plan->config->sandbox.modal_mode, "managed"))
        return fail_usage(error,
                          "`modal_mode: managed` goes through Hermes' own gateway; set it to "
                          "direct, and use a Modal account of yours");
    if (plan->kind == &vercel_backend && plan->config->sandbox.vercel_runtime)
        STRVEC_ADD(&plan->notices, "Vercel has images in place of runtimes, so vercel_runtime is "
                                   "ignored; choose one with vercel_image");
    return plan_need_command(plan, error) && (plan->image_name = choose_image(plan, error));
}

static bool is_kept(const struct plan *plan)
{
    return plan->name && plan->config->sandbox.is_persistent;
}

static bool compare(const struct plan *plan, struct sandbox_spec *spec, struct error *error)
{
    AUTO_SANDBOX_SPEC *origin = read_origin(plan->name);
    const struct sandbox_spec *earlier = spec->is_durable ? spec : origin;
    if (!is_kept(plan))
        return backend_take_exclusively(plan->name, spec, error);
    return !earlier->exists ||
           (string_is(earlier->backend, plan->backend) &&
            string_is(earlier->image, plan->image_name)) ||
           fail_usage(error,
                      "%s was made on %s from the image `%s`; choose another name, or run "
                      "`hermes-egress sandbox rm --purge %s`",
                      plan->name, earlier->backend, earlier->image, plan->name);
}

static cJSON *describe(const struct plan *plan, const char *sandbox)
{
    const struct sandbox_settings *wanted = &plan->config->sandbox;
    cJSON *settings = identify(sandbox),
          *helpers = must(cJSON_AddObjectToObject(settings, "helpers"));
    json_add_text(settings, "image", plan->image_name);
    must(cJSON_AddNumberToObject(settings, "cores", wanted->cores));
    json_add_number(settings, "memory_mb", (int64_t)wanted->memory_mb);
    json_add_number(settings, "disk_mb", (int64_t)wanted->disk_mb);
    json_add_number(settings, "seconds", plan_longest_life(plan, 0) / SECONDS(1));
    json_add_flag(settings, "is_kept", is_kept(plan));
    for (strv machine = helper_machines; *machine; machine++) {
        struct error absent;
        AUTO_STRING *path = helper_find(*machine, &absent);
        if (path)
            json_add_text(helpers, *machine, path);
    }
    return settings;
}

/* First, so that nothing at the vendor is without a record here. Removing a record needs the SDK
 * and the login, so those are tried before. */
static bool record(const struct plan *plan, struct sandbox_spec *spec, struct error *error)
{
    AUTO_STRING *data = named_data_path(plan->name, NULL);
    AUTO_STRING *origin = named_data_path(plan->name, "record.json");
    AUTO_STRING *name = name_at_vendor(plan->name);
    if (!file_exists(origin) && !call(plan->name, plan->backend, "state", NULL, error))
        return false;
    spec->is_durable = spec->is_persistent = true;
    string_assign(&spec->container, name);
    return folder_make(data, 0700, error) && sandbox_spec_write(origin, spec, error) &&
           sandbox_spec_save(plan->name, spec, error);
}

/* With a token for the vendor's API, a sandbox could unblock its own network. */
static void withhold_logins(strv variables, const struct sandbox_spec *spec, struct strvec *out)
{
    strv logins = STRV("MODAL_TOKEN_ID", "MODAL_TOKEN_SECRET", "DAYTONA_API_KEY",
                       "DAYTONA_JWT_TOKEN", "VERCEL_TOKEN", "VERCEL_OIDC_TOKEN");
    for (; *variables; variables++) {
        struct bytes rest = bytes_of(*variables), name = bytes_cut(&rest, '=');
        if (!strv_has(logins, name) || strv_has(strvec_items(&spec->only), name))
            STRVEC_ADD(out, *variables);
        else
            say("%.*s is left out, since it could open the sandbox's network; --only can name it",
                BYTES_ARG(name));
    }
}

static bool run(const struct plan *plan, struct registration *sandbox,
                const struct admitted *admitted, int *exit_code, struct error *error)
{
    AUTO_STRVEC variables = {0};
    withhold_logins(strvec_items(&admitted->variables), sandbox->spec, &variables);
    struct admitted lessened = *admitted;
    lessened.variables = variables;
    struct helper_command job = {plan, sandbox, &lessened, .network = NETWORK_BLOCKED};
    AUTO_JSON *settings = describe(plan, sandbox->name);
    AUTO_STRVEC argv = {0};
    if (!add_adapter(plan->config, plan->backend, "run", settings, &argv, error) ||
        (is_kept(plan) && !record(plan, sandbox->spec, error)))
        return false;
    registration_ready(sandbox);
    bool finished = helper_command_run_adapter(&job, strvec_items(&argv), exit_code, error);
    if (is_kept(plan))
        sandbox_unlink(sandbox->name, &sandbox->denied);
    return finished;
}

static bool state_of(const char *sandbox, const struct sandbox_spec *spec,
                     enum container_state *out, struct error *error)
{
    AUTO_BUF answer = {0};
    if (!call(sandbox, spec->backend, "state", &answer, error))
        return false;
    struct bytes word = bytes_trim(buf_view(&answer));
    *out = bytes_is(word, "running")   ? CONTAINER_RUNNING
           : bytes_is(word, "stopped") ? CONTAINER_STOPPED
                                       : CONTAINER_GONE;
    return true;
}

static bool stop(const char *sandbox, const struct sandbox_spec *spec, struct error *error)
{
    if (!call(sandbox, spec->backend, "keep", NULL, error))
        return false;
    sandbox_unlink(sandbox, NULL);
    return true;
}

/* As with a container, its files stay until they are purged. */
static bool remove_record(const char *sandbox, const struct sandbox_spec *spec, bool will_purge,
                          struct error *error)
{
    if (!will_purge && !stop(sandbox, spec, error))
        return false;
    sandbox_forget(sandbox);
    return true;
}

static bool purge(const char *sandbox, const struct sandbox_spec *origin, struct error *error)
{
    AUTO_STRING *data = named_data_path(sandbox, NULL);
    return call(sandbox, origin->backend, "destroy", NULL, error) &&
           (folder_remove(data) || fail_errno(error, "cannot remove %s", data));
}

static const struct lasting_ops lasting = {state_of, stop, remove_record, purge};

#define CLOUD_BACKEND(name)                                                                        \
    {                                                                                              \
        name, TAKES_PORTS | TAKES_COPY | TAKES_NAME | TAKES_IMAGE | TAKES_LIMITS, prepare,         \
            compare, run, .lasting = &lasting, .runs_one_command = true                            \
    }

const struct backend modal_backend = CLOUD_BACKEND("modal");
const struct backend daytona_backend = CLOUD_BACKEND("daytona");
const struct backend vercel_backend = CLOUD_BACKEND("vercel_sandbox");
