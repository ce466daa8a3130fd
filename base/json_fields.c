#include "base/json_fields.h"

void json_fields_read(const struct json_field *field, const cJSON *json, void *record)
{
    for (; field->key; field++) {
        void *value = (char *)record + field->offset;
        if (field->type == FIELD_TEXT)
            *(char **)value = string_copy(json_text(json, field->key));
        else if (field->type == FIELD_FLAG)
            *(bool *)value = json_flag(json, field->key);
        else if (field->type == FIELD_NUMBER)
            *(int64_t *)value = json_number(json, field->key);
        else
            json_strvec(json, field->key, value);
    }
}

void json_fields_write(const struct json_field *field, const void *record, cJSON *json)
{
    for (; field->key; field++) {
        const void *value = (const char *)record + field->offset;
        if (field->type == FIELD_TEXT)
            json_add_text(json, field->key, *(char *const *)value);
        else if (field->type == FIELD_FLAG)
            json_add_flag(json, field->key, *(const bool *)value);
        else if (field->type == FIELD_NUMBER)
            json_add_number(json, field->key, *(const int64_t *)value);
        else
            json_add_strv(json, field->key, strvec_items(value));
    }
}

void json_fields_free(const struct json_field *field, void *record)
{
    for (; field->key; field++) {
        void *value = (char *)record + field->offset;
        if (field->type == FIELD_TEXT)
            release_string(value);
        else if (field->type == FIELD_LIST)
            strvec_free(value);
    }
}
