/* Conveniences over cJSON. The readers take NULL, and yield NULL, 0 or false for what is missing
 * or of another type. */
#pragma once

#include <cJSON.h>

#include "base/error.h"
#include "base/money.h"
#include "base/secret.h"
#include "base/strvec.h"

#define AUTO_JSON CLEANUP(json_release) cJSON

#define JSON_EACH(item, parent)                                                                    \
    for (const cJSON *(item) = json_first(parent); item; (item) = (item)->next)

static inline const cJSON *json_first(const cJSON *parent)
{
    return parent ? parent->child : NULL;
}

cJSON *json_parse(struct bytes text);
cJSON *json_parse_secret(const struct secret *secret);
void json_print(const cJSON *json, struct buf *out); /* indented, with a final newline */

/* A private file. NULL if it is missing or is not JSON. */
cJSON *json_load(const char *path);
MUST_CHECK bool json_save(const char *path, const cJSON *json, struct error *error);

void json_release(cJSON **json); /* wipes its strings, which may be keys */

const cJSON *json_get(const cJSON *object, const char *key);
const char *json_text(const cJSON *object, const char *key);
int64_t json_number(const cJSON *object, const char *key);
bool json_flag(const cJSON *object, const char *key);
void json_strvec(const cJSON *object, const char *key, struct strvec *out);

/* Each replaces an earlier value of that key. */
void json_add_text(cJSON *object, const char *key, const char *text); /* NULL adds null */
void json_add_number(cJSON *object, const char *key, int64_t number);
void json_add_flag(cJSON *object, const char *key, bool flag);
void json_add_strv(cJSON *object, const char *key, strv list);

/* Appends an empty object to an array, and returns it. */
cJSON *json_append_object(cJSON *array);

/* In dollars. */
void json_add_money(cJSON *object, const char *key, money amount);
money json_money(const cJSON *object, const char *key);
