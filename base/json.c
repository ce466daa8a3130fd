#include "base/json.h"

#include <sodium.h>

#include "base/file.h"

cJSON *json_parse(struct bytes text)
{
    return cJSON_ParseWithLength(text.ptr, text.len);
}

void json_print(const cJSON *json, struct buf *out)
{
    AUTO_STRING *text = must(cJSON_Print(json));
    buf_printf(out, "%s\n", text);
}

cJSON *json_load(const char *path)
{
    AUTO_BUF text = {0};
    struct error missing;
    return file_read(path, 16 * MIB, &text, &missing) ? json_parse(buf_view(&text)) : NULL;
}

bool json_save(const char *path, const cJSON *json, struct error *error)
{
    AUTO_BUF text = {0};
    json_print(json, &text);
    return file_replace(path, buf_view(&text), 0600, error);
}

static void wipe(cJSON *json)
{
    for (; json; json = json->next) {
        if (json->valuestring)
            sodium_memzero(json->valuestring, strlen(json->valuestring));
        wipe(json->child);
    }
}

void json_release(cJSON **json)
{
    wipe(*json);
    cJSON_Delete(*json);
    *json = NULL;
}

const cJSON *json_get(const cJSON *object, const char *key)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_text(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_get(object, key));
}

int64_t json_number(const cJSON *object, const char *key)
{
    double number = cJSON_GetNumberValue(json_get(object, key));
    return number > -0x1p62 && number < 0x1p62 ? (int64_t)number : 0;
}

bool json_flag(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_get(object, key));
}

void json_strvec(const cJSON *object, const char *key, struct strvec *out)
{
    JSON_EACH (item, json_get(object, key))
        if (cJSON_IsString(item))
            strvec_add(out, bytes_of(item->valuestring));
}

static cJSON *set(cJSON *object, const char *key, cJSON *value)
{
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    if (!cJSON_AddItemToObject(object, key, must(value)))
        must(NULL);
    return value;
}

void json_add_text(cJSON *object, const char *key, const char *text)
{
    set(object, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void json_add_number(cJSON *object, const char *key, int64_t number)
{
    set(object, key, cJSON_CreateNumber((double)number));
}

void json_add_flag(cJSON *object, const char *key, bool flag)
{
    set(object, key, cJSON_CreateBool(flag));
}

void json_add_strv(cJSON *object, const char *key, strv list)
{
    cJSON *array = set(object, key, cJSON_CreateArray());
    for (; list && *list; list++)
        cJSON_AddItemToArray(array, must(cJSON_CreateString(*list)));
}

cJSON *json_append_object(cJSON *array)
{
    cJSON *object = must(cJSON_CreateObject());
    cJSON_AddItemToArray(array, object);
    return object;
}

cJSON *json_parse_secret(const struct secret *secret)
{
    AUTO_BUF text = GUARDED_BUF;
    secret_write(secret, &text);
    return json_parse(buf_view(&text));
}

void json_add_money(cJSON *object, const char *key, money amount)
{
    must(cJSON_AddNumberToObject(object, key, money_in_dollars(amount)));
}

money json_money(const cJSON *object, const char *key)
{
    double dollars = cJSON_GetNumberValue(json_get(object, key));
    return dollars > 0 && dollars <= money_in_dollars(MOST_MONEY)
               ? (money)(dollars * (double)DOLLARS(1) + 0.5)
               : 0;
}
