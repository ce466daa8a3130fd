#include "state/sandbox_spec.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/json_fields.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"

#define FILE_NAME "record.json"

enum { FORMAT_VERSION = 1 };

static const struct json_field fields[] = {
    {"backend", FIELD_TEXT, offsetof(struct sandbox_spec, backend)},
    {"image", FIELD_TEXT, offsetof(struct sandbox_spec, image)},
    {"container", FIELD_TEXT, offsetof(struct sandbox_spec, container)},
    {"id", FIELD_TEXT, offsetof(struct sandbox_spec, container_id)},
    {"engine", FIELD_TEXT, offsetof(struct sandbox_spec, engine)},
    {"durable", FIELD_FLAG, offsetof(struct sandbox_spec, is_durable)},
    {"exclusive", FIELD_FLAG, offsetof(struct sandbox_spec, is_exclusive)},
    {"wrapped", FIELD_FLAG, offsetof(struct sandbox_spec, is_wrapped)},
    {"persistent", FIELD_FLAG, offsetof(struct sandbox_spec, is_persistent)},
    {"air_gap", FIELD_FLAG, offsetof(struct sandbox_spec, is_air_gap)},
    {"streams", FIELD_FLAG, offsetof(struct sandbox_spec, streams)},
    {"remote", FIELD_FLAG, offsetof(struct sandbox_spec, is_remote)},
    {"lifetime_ms", FIELD_NUMBER, offsetof(struct sandbox_spec, lifetime)},
    {"tokens_expire", FIELD_NUMBER, offsetof(struct sandbox_spec, tokens_expire)},
    {"flags", FIELD_LIST, offsetof(struct sandbox_spec, flags)},
    {"variables", FIELD_LIST, offsetof(struct sandbox_spec, variables)},
    {"only", FIELD_LIST, offsetof(struct sandbox_spec, only)},
    {"allow", FIELD_LIST, offsetof(struct sandbox_spec, allow)},
    {"budget", FIELD_TEXT, offsetof(struct sandbox_spec, budget)},
    {"created", FIELD_NUMBER, offsetof(struct sandbox_spec, created)},
    {"machine", FIELD_TEXT, offsetof(struct sandbox_spec, machine)},
    {"has_own_ca", FIELD_FLAG, offsetof(struct sandbox_spec, has_own_ca)},
    {"asks", FIELD_FLAG, offsetof(struct sandbox_spec, asks)},
    {"checks_fetch", FIELD_FLAG, offsetof(struct sandbox_spec, checks_fetch)},
    {"push_credential", FIELD_TEXT, offsetof(struct sandbox_spec, push_credential)},
    {"push_repository", FIELD_TEXT, offsetof(struct sandbox_spec, push_repository)},
    {"project", FIELD_TEXT, offsetof(struct sandbox_spec, project)},
    {"project_rules", FIELD_TEXT, offsetof(struct sandbox_spec, project_rules)},
    {"unreported", FIELD_LIST, offsetof(struct sandbox_spec, unreported)},
    {"login_hosts", FIELD_LIST, offsetof(struct sandbox_spec, login_hosts)},
    {"host_ports", FIELD_LIST, offsetof(struct sandbox_spec, host_ports)},
    {"published", FIELD_LIST, offsetof(struct sandbox_spec, published)},
    {"volumes", FIELD_LIST, offsetof(struct sandbox_spec, volumes)},
    {"made_with", FIELD_LIST, offsetof(struct sandbox_spec, made_with)},
    {"guarded", FIELD_LIST, offsetof(struct sandbox_spec, guarded)},
    {"guarded_stamp", FIELD_TEXT, offsetof(struct sandbox_spec, guarded_stamp)},
    {"engine_environment", FIELD_LIST, offsetof(struct sandbox_spec, engine_environment)},
    {"left_out", FIELD_LIST, offsetof(struct sandbox_spec, left_out)},
    {"left_out_told", FIELD_LIST, offsetof(struct sandbox_spec, left_out_told)},
    {0},
};

/* An `only` that is empty grants nothing, and one that is missing limits nothing. */
static struct sandbox_spec *from_json(const cJSON *json)
{
    struct sandbox_spec *spec = NEW(struct sandbox_spec);
    json_fields_read(fields, json, spec);
    spec->exists = json;
    spec->is_limited = cJSON_IsArray(json_get(json, "only"));
    return spec;
}

static cJSON *to_json(const struct sandbox_spec *spec)
{
    cJSON *json = must(cJSON_CreateObject());
    json_add_number(json, "version", FORMAT_VERSION);
    json_fields_write(fields, spec, json);
    if (!spec->is_limited)
        cJSON_DeleteItemFromObjectCaseSensitive(json, "only");
    return json;
}

struct sandbox_spec *sandbox_spec_read(const char *path)
{
    AUTO_JSON *json = path ? json_load(path) : NULL;
    return from_json(json_number(json, "version") == FORMAT_VERSION ? json : NULL);
}

struct sandbox_spec *sandbox_spec_load(const char *sandbox)
{
    AUTO_STRING *path = sandbox ? sandbox_path(sandbox, FILE_NAME) : NULL;
    return sandbox_spec_read(path);
}

bool sandbox_spec_write(const char *path, const struct sandbox_spec *spec, struct error *error)
{
    AUTO_JSON *json = to_json(spec);
    return json_save(path, json, error);
}

bool sandbox_spec_save(const char *sandbox, const struct sandbox_spec *spec, struct error *error)
{
    AUTO_STRING *path = sandbox_path(sandbox, FILE_NAME);
    AUTO_SANDBOX_SPEC *present = sandbox_spec_read(path);
    if (present->exists && sandbox_spec_equal(present, spec))
        return true;

    AUTO_FD lock = state_lock(error);
    return lock >= 0 && sandbox_spec_write(path, spec, error);
}

/* A file that this release cannot read may be a later one's, and is left alone. */
bool sandbox_is_abandoned(const char *sandbox)
{
    AUTO_STRING *path = sandbox_path(sandbox, FILE_NAME);
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_read(path);
    return !sandbox_folder_is_claimed(sandbox) &&
           (spec->exists ? !spec->is_durable : !file_exists(path));
}

struct sandbox_spec *sandbox_spec_copy(const struct sandbox_spec *spec)
{
    AUTO_JSON *json = to_json(spec);
    struct sandbox_spec *copy = from_json(json);
    copy->exists = spec->exists;
    return copy;
}

bool sandbox_spec_equal(const struct sandbox_spec *a, const struct sandbox_spec *b)
{
    AUTO_JSON *first = to_json(a);
    AUTO_JSON *second = to_json(b);
    return cJSON_Compare(first, second, true);
}

void sandbox_spec_release(struct sandbox_spec **spec)
{
    if (*spec)
        json_fields_free(fields, *spec);
    free(*spec);
    *spec = NULL;
}
