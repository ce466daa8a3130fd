#include "state/sandbox_spec.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/json.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"

#define FILE_NAME "record.json"

enum { FORMAT_VERSION = 1 };

static const struct spec_field {
    const char *key;
    enum { TEXT, FLAG, NUMBER, LIST } type;
    size_t offset;
} fields[] = {
    {"backend", TEXT, offsetof(struct sandbox_spec, backend)},
    {"image", TEXT, offsetof(struct sandbox_spec, image)},
    {"container", TEXT, offsetof(struct sandbox_spec, container)},
    {"id", TEXT, offsetof(struct sandbox_spec, container_id)},
    {"engine", TEXT, offsetof(struct sandbox_spec, engine)},
    {"durable", FLAG, offsetof(struct sandbox_spec, is_durable)},
    {"exclusive", FLAG, offsetof(struct sandbox_spec, is_exclusive)},
    {"wrapped", FLAG, offsetof(struct sandbox_spec, is_wrapped)},
    {"persistent", FLAG, offsetof(struct sandbox_spec, is_persistent)},
    {"air_gap", FLAG, offsetof(struct sandbox_spec, is_air_gap)},
    {"streams", FLAG, offsetof(struct sandbox_spec, streams)},
    {"remote", FLAG, offsetof(struct sandbox_spec, is_remote)},
    {"lifetime_ms", NUMBER, offsetof(struct sandbox_spec, lifetime)},
    {"tokens_expire", NUMBER, offsetof(struct sandbox_spec, tokens_expire)},
    {"flags", LIST, offsetof(struct sandbox_spec, flags)},
    {"only", LIST, offsetof(struct sandbox_spec, only)},
    {"allow", LIST, offsetof(struct sandbox_spec, allow)},
    {"host_ports", LIST, offsetof(struct sandbox_spec, host_ports)},
    {"published", LIST, offsetof(struct sandbox_spec, published)},
    {"volumes", LIST, offsetof(struct sandbox_spec, volumes)},
    {"made_with", LIST, offsetof(struct sandbox_spec, made_with)},
    {"guarded", LIST, offsetof(struct sandbox_spec, guarded)},
    {"engine_environment", LIST, offsetof(struct sandbox_spec, engine_environment)},
    {"left_out", LIST, offsetof(struct sandbox_spec, left_out)},
    {"left_out_told", LIST, offsetof(struct sandbox_spec, left_out_told)},
};

static void *field_in(const struct sandbox_spec *spec, const struct spec_field *field)
{
    return (char *)spec + field->offset;
}

/* An `only` that is empty grants nothing, and one that is missing limits nothing. */
static struct sandbox_spec *from_json(const cJSON *json)
{
    struct sandbox_spec *spec = NEW(struct sandbox_spec);
    for (const struct spec_field *field = fields; field < fields + COUNT(fields); field++) {
        void *value = field_in(spec, field);
        if (field->type == TEXT)
            *(char **)value = string_copy(json_text(json, field->key));
        else if (field->type == FLAG)
            *(bool *)value = json_flag(json, field->key);
        else if (field->type == NUMBER)
            *(millis *)value = json_number(json, field->key);
        else
            json_strvec(json, field->key, value);
    }
    spec->exists = json;
    spec->is_limited = cJSON_IsArray(json_get(json, "only"));
    return spec;
}

static cJSON *to_json(const struct sandbox_spec *spec)
{
    cJSON *json = must(cJSON_CreateObject());
    json_add_number(json, "version", FORMAT_VERSION);
    for (const struct spec_field *field = fields; field < fields + COUNT(fields); field++) {
        const void *value = field_in(spec, field);
        if (field->type == TEXT)
            json_add_text(json, field->key, *(char *const *)value);
        else if (field->type == FLAG)
            json_add_flag(json, field->key, *(const bool *)value);
        else if (field->type == NUMBER)
            json_add_number(json, field->key, *(const millis *)value);
        else if (value != &spec->only || spec->is_limited)
            json_add_strv(json, field->key, strvec_items(value));
    }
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
    for (const struct spec_field *field = fields; *spec && field < fields + COUNT(fields);
         field++) {
        if (field->type == TEXT)
            release_string(field_in(*spec, field));
        else if (field->type == LIST)
            strvec_free(field_in(*spec, field));
    }
    free(*spec);
    *spec = NULL;
}
