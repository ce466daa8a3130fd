#include "sandbox-glue/copy/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/json_fields.h"
#include "state/folder.h"
#include "state/sandbox_spec.h"

#define RECORD "copy.json"

enum { FORMAT_VERSION = 1 };

static const struct json_field fields[] = {
    {"project", FIELD_TEXT, offsetof(struct copy, project)},
    {"named", FIELD_FLAG, offsetof(struct copy, is_named)},
    {"agent", FIELD_TEXT, offsetof(struct copy, agent)},
    {"object_format", FIELD_TEXT, offsetof(struct copy, object_format)},
    {"start", FIELD_TEXT, offsetof(struct copy, start)},
    {"work_start", FIELD_TEXT, offsetof(struct copy, work_start)},
    {"repositories", FIELD_LIST, offsetof(struct copy, repositories)},
    {"withheld", FIELD_LIST, offsetof(struct copy, withheld)},
    {"dependencies", FIELD_LIST, offsetof(struct copy, dependencies)},
    {"dotenvs", FIELD_LIST, offsetof(struct copy, dotenvs)},
    {"acknowledged", FIELD_LIST, offsetof(struct copy, acknowledged)},
    {"origin", FIELD_TEXT, offsetof(struct copy, origin)},
    {"base", FIELD_TEXT, offsetof(struct copy, base)},
    {"pending_from", FIELD_TEXT, offsetof(struct copy, pending_from)},
    {"pending_to", FIELD_TEXT, offsetof(struct copy, pending_to)},
    {"pending_base", FIELD_TEXT, offsetof(struct copy, pending_base)},
    {"applied_commit", FIELD_TEXT, offsetof(struct copy, applied_commit)},
    {"branches", FIELD_LIST, offsetof(struct copy, branches)},
    {0},
};

char *copy_path(const struct copy *copy, const char *name)
{
    return string_format("%s/%s%s%s", state_path(STATE_COPIES), copy->name, name ? "/" : "",
                         name ? name : "");
}

struct copy *copy_new(const char *name)
{
    struct copy *copy = NEW(struct copy);
    copy->name = string_copy(name);
    copy->work = copy_path(copy, "work");
    copy->store = copy_path(copy, "store");
    copy->use_lock = copy->change_lock = -1;
    return copy;
}

bool copy_exists(const char *name)
{
    AUTO_STRING *path = string_format("%s/%s/" RECORD, state_path(STATE_COPIES), name);
    return file_exists(path);
}

static bool load(struct copy *copy, struct error *error)
{
    AUTO_STRING *path = copy_path(copy, RECORD);
    AUTO_JSON *json = json_load(path);
    json_fields_free(fields, copy);
    json_fields_read(fields, json, copy);
    return (json_number(json, "version") == FORMAT_VERSION && copy->project &&
            copy->object_format) ||
           fail(error, "%s is damaged, or is from a later release; the copy's files are in %s",
                path, copy->work);
}

struct copy *copy_peek(const char *name)
{
    struct error unreadable;
    struct copy *copy = copy_new(name);
    if (!load(copy, &unreadable))
        copy_release(&copy);
    return copy;
}

static int open_lock(const struct copy *copy, const char *name)
{
    AUTO_STRING *path = copy_path(copy, name);
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

bool copy_lock(struct copy *copy, struct error *error)
{
    if (copy->change_lock < 0)
        copy->change_lock = open_lock(copy, "change.lock");
    if (copy->change_lock < 0 || flock(copy->change_lock, LOCK_EX) != 0)
        return fail_errno(error, "cannot lock the copy %s", copy->name);
    return !copy_exists(copy->name) || load(copy, error);
}

void copy_unlock(struct copy *copy)
{
    release_fd(&copy->change_lock);
}

struct copy *copy_open(const char *name, struct error *error)
{
    struct copy *copy = copy_new(name);
    if (copy_exists(name) && !copy_lock(copy, error))
        copy_release(&copy);
    if (copy && !copy_exists(name)) {
        error_set(error, false, "there is no copy named %s; see `hermes-egress sandbox ls`", name);
        copy_release(&copy);
    }
    return copy;
}

bool copy_save(const struct copy *copy, struct error *error)
{
    AUTO_STRING *path = copy_path(copy, RECORD);
    AUTO_JSON *json = must(cJSON_CreateObject());
    json_add_number(json, "version", FORMAT_VERSION);
    json_fields_write(fields, copy, json);
    return json_save(path, json, error);
}

void copy_release(struct copy **pointer)
{
    struct copy *copy = *pointer;
    if (!copy)
        return;
    json_fields_free(fields, copy);
    release_fd(&copy->use_lock);
    release_fd(&copy->change_lock);
    free(copy->name);
    free(copy->work);
    free(copy->store);
    free(copy);
    *pointer = NULL;
}

void copy_list(const char *project, struct strvec *out)
{
    AUTO_STRVEC folders = {0};
    folder_list(state_path(STATE_COPIES), &folders);
    for (strv folder = strvec_items(&folders); *folder; folder++) {
        const char *name = path_name(*folder);
        AUTO_COPY *copy = project ? copy_peek(name) : NULL;
        if (project ? copy && string_is(copy->project, project) : copy_exists(name))
            STRVEC_ADD(out, name);
    }
}

/* Under the state's lock, so that copy_clear_remains() does not take a new folder for an old one.
 */
bool copy_use(struct copy *copy, struct error *error)
{
    AUTO_STRING *folder = copy_path(copy, NULL);
    AUTO_FD state = state_lock(error);
    if (state < 0 || !folder_make(folder, 0700, error))
        return false;
    release_fd(&copy->use_lock);
    copy->use_lock = open_lock(copy, "use.lock");
    return (copy->use_lock >= 0 && flock(copy->use_lock, LOCK_SH) == 0) ||
           fail_errno(error, "cannot lock the copy %s", copy->name);
}

static bool has_launcher(const struct copy *copy)
{
    AUTO_FD lock = open_lock(copy, "use.lock");
    return lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool copy_is_in_use(const struct copy *copy)
{
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(copy->name);
    return spec->is_durable || has_launcher(copy);
}

static char *removed_copies(void)
{
    return path_join(state_path(STATE_COPIES), ".removed");
}

/* It is first moved aside, so that it is either whole or gone. Gives its new place, or NULL. */
static char *move_aside(const struct copy *copy, bool only_if_unfinished, struct error *error)
{
    AUTO_STRING *folder = copy_path(copy, NULL);
    AUTO_STRING *removed = removed_copies();
    AUTO_STRING *aside = path_join(removed, "XXXXXX");
    AUTO_FD state = state_lock(error);
    if (state < 0 || !folder_make(removed, 0700, error))
        return NULL;
    if (has_launcher(copy) || (only_if_unfinished && copy_exists(copy->name)))
        error_set(error, false, "a sandbox is working in the copy %s; let it end first",
                  copy->name);
    else if (!mkdtemp(aside) || rename(folder, aside) != 0)
        error_set_errno(error, "cannot remove %s", folder);
    else
        return string_copy(aside);
    return NULL;
}

bool copy_remove(const struct copy *copy, struct error *error)
{
    AUTO_STRING *aside = move_aside(copy, false, error);
    return aside && (folder_remove(aside) || !file_exists(aside) ||
                     fail(error, "%s holds files that are not yours; remove it with sudo", aside));
}

void copy_clear_remains(void)
{
    AUTO_STRVEC folders = {0};
    AUTO_STRVEC remains = {0};
    AUTO_STRING *removed = removed_copies();
    struct error in_use;
    folder_list(state_path(STATE_COPIES), &folders);
    for (strv folder = strvec_items(&folders); *folder; folder++) {
        AUTO_COPY *copy = copy_new(path_name(*folder));
        if (!copy_exists(copy->name))
            free(move_aside(copy, true, &in_use));
    }
    folder_list(removed, &remains);
    for (strv folder = strvec_items(&remains); *folder; folder++)
        folder_remove(*folder);
}
