#include "cli/policy/updates.h"

#include "base/encoding.h"
#include "cli/common/daemon.h"
#include "cli/policy/project_file.h"
#include "config/values.h"
#include "sandbox-glue/launch/registration.h"
#include "state/daemon_lock.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"
#include "tokens/store/store.h"

bool sandbox_update(const char *name, struct sandbox_spec *spec, struct error *error)
{
    AUTO_TOKEN_STORE *tokens = token_store_load(error);
    if (tokens && daemon_lock_holder() && token_store_find(tokens, name))
        return registration_serve(&(struct registration){.name = (char *)name, .spec = spec},
                                  error);
    return tokens && sandbox_spec_save(name, spec, error);
}

/* The text is read under the sandbox's lock, as a launcher reads it, so the latest one wins. */
static bool update_if_in(const char *project, const char *name, struct error *error)
{
    AUTO_FD setup = sandbox_lock_setup(name);
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(name);
    if (!string_is(spec->project, project))
        return true;
    return project_fill_spec(project, spec, error) && daemon_need_questions(error) &&
           sandbox_update(name, spec, error);
}

bool project_update_sandboxes(const char *project, struct error *error)
{
    AUTO_STRVEC names = {0};
    sandbox_folders(&names);
    for (strv name = strvec_items(&names); *name; name++)
        if (!update_if_in(project, *name, error))
            return fail_in(error, "the text is trusted, but is not in force for %s", *name);
    return true;
}

bool allow_for_sandbox(const char *name, strv hosts, struct error *error)
{
    bool is_name = holder_name_is_valid(bytes_of(name));
    AUTO_FD setup = is_name ? sandbox_lock_setup(name) : -1;
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(is_name ? name : NULL);
    if (!spec->exists)
        return fail(error, "there is no sandbox named %s; `hermes-egress sandbox ls` lists them",
                    value_shown(name));
    if (spec->is_air_gap)
        return fail(error, "%s is an air gap, so it can reach no host", name);

    for (struct host host; *hosts; hosts++) {
        if (!value_host_pattern(*hosts, &host, error))
            return false;
        AUTO_STRING *flag = string_format("--allow=%s", host_format(&host).text);
        strvec_add_once(&spec->allow, bytes_of(host_format(&host).text));
        strvec_add_once(&spec->flags, bytes_of(flag));
    }
    return sandbox_update(name, spec, error);
}

static bool add_entry(const char *project, const struct host *host, struct buf *text,
                      struct error *error)
{
    struct yaml_text doc = {.file = PROJECT_FILE};
    AUTO_BUF original = buf_take(text);
    AUTO_BUF item = {0};
    text_normalize(buf_view(&original), &doc.text);
    yaml_write_scalar(bytes_of(host_format(host).text), &item);
    bool is_added = yaml_edit_append(&doc, STRV("allow"), buf_string(&item), error);
    text_restore(buf_view(&doc.text), buf_view(&original), text);
    buf_free(&doc.text);
    return is_added && project_text_is_valid(project, buf_view(text), error);
}

/* Each text gets the entry by itself, so that nothing else in the file becomes trusted. */
bool allow_for_project(const char *project, const struct host *host, struct error *error)
{
    AUTO_BUF trusted = {0};
    AUTO_BUF file = {0};
    AUTO_FD turn = state_await_turn(error);
    if (turn < 0 || !project_trusted_read(project, &trusted, error) ||
        !project_file_read(project, &file, error) || !add_entry(project, host, &trusted, error) ||
        !add_entry(project, host, &file, error) ||
        !project_file_write(project, buf_view(&file), error) ||
        !project_trusted_write(project, buf_view(&trusted), error))
        return false;
    release_fd(&turn);
    return project_update_sandboxes(project, error);
}

bool allow_always(const struct host *host, struct error *error)
{
    AUTO_EDIT edit = NO_EDIT;
    return config_edit_begin(&edit, error) &&
           config_edit_add_allowance(&edit, host, false, error) && daemon_apply(&edit, error);
}
