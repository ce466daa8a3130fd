/* Keeps the members of a struct as the fields of a JSON object, by a table. */
#pragma once

#include "base/json.h"

/* A table of them ends with a NULL key. */
struct json_field {
    const char *key;
    enum {
        FIELD_TEXT,   /* char *, which the struct owns */
        FIELD_FLAG,   /* bool */
        FIELD_NUMBER, /* int64_t */
        FIELD_LIST,   /* struct strvec */
    } type;
    size_t offset;
};

/* Those that are missing stay empty. */
void json_fields_read(const struct json_field *fields, const cJSON *json, void *record);
void json_fields_write(const struct json_field *fields, const void *record, cJSON *json);
void json_fields_free(const struct json_field *fields, void *record);
