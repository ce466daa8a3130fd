#include "sandbox-glue/agents/edits.h"

#include <errno.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "base/json.h"
#include "config/yaml_edit.h"
#include "sandbox-glue/workspace/regular_file.h"
#include "tokens/sources/sources.h"

#define LARGEST_FILE  (32 * MIB)
#define OPENAI_CLAIMS "https://api.openai.com/auth"

static bool edit_json(struct buf *text, strv path, const char *value)
{
    AUTO_JSON *root = json_parse(bytes_trim(buf_view(text)).len ? buf_view(text) : BYTES("{}"));
    cJSON *object = root;
    if (!cJSON_IsObject(root))
        return false;
    for (; path[1]; path++) {
        if (!cJSON_IsObject(json_get(object, *path))) {
            cJSON_DeleteItemFromObjectCaseSensitive(object, *path);
            must(cJSON_AddObjectToObject(object, *path));
        }
        object = cJSON_GetObjectItemCaseSensitive(object, *path);
    }
    cJSON_DeleteItemFromObjectCaseSensitive(object, *path);
    if (value)
        cJSON_AddItemToObject(object, *path, must(json_parse(bytes_of(value))));
    buf_clear(text);
    json_print(root, text);
    return true;
}

static bool edit_yaml(struct buf *text, strv path, const char *value)
{
    struct yaml_text doc = {.file = ""};
    struct error error;
    text_normalize(buf_view(text), &doc.text);
    bool is_edited =
        value ? yaml_edit_set(&doc, path, value, &error) : yaml_edit_remove(&doc, path, &error);
    if (is_edited) {
        buf_clear(text);
        buf_add(text, buf_view(&doc.text));
    }
    buf_free(&doc.text);
    return is_edited;
}

static bool apply_one(const struct preset_edit *edit, strv values, struct beneath *home,
                      struct strvec *notices)
{
    AUTO_STRING *value = edit->value ? preset_expand(edit->value, values, true) : NULL;
    AUTO_STRVEC path = {0};
    AUTO_BUF text = {0};
    if (!beneath_force_parents(home, edit->file))
        return false;
    if (!edit->path)
        return beneath_write(home, edit->file, bytes_of(value), 0600);
    for (strv key = edit->path; *key; key++) {
        AUTO_STRING *expanded = preset_expand(*key, values, false);
        STRVEC_ADD(&path, expanded);
    }

    bool (*change)(struct buf *, strv, const char *) =
        bytes_ends(bytes_of(edit->file), ".json") ? edit_json : edit_yaml;
    if (!beneath_read(home, edit->file, LARGEST_FILE, &text))
        buf_clear(&text);
    if (!change(&text, strvec_items(&path), value)) {
        AUTO_STRING *aside = string_format("%s.unreadable", edit->file);
        strvec_printf(notices, "the agent's ~/%s cannot be parsed, so it starts without",
                      edit->file);
        if (!beneath_write(home, aside, buf_view(&text), 0600))
            return false;
        buf_clear(&text);
        change(&text, strvec_items(&path), value);
    }
    return beneath_write(home, edit->file, buf_view(&text), 0600);
}

bool edits_apply(const struct preset_edit *edits, strv values, struct beneath *home,
                 struct strvec *notices, struct error *error)
{
    for (const struct preset_edit *edit = edits; edit && edit->file; edit++)
        if ((!edit->when || strv_value(values, edit->when)) &&
            !apply_one(edit, values, home, notices))
            return fail_errno(error, "cannot write the agent's ~/%s", edit->file);
    return true;
}

/* Codex reads the plan and the account from the ID token, and checks no signature. */
static void add_id_token(const char *real, struct strvec *values)
{
    struct bytes jwt = bytes_of(real);
    AUTO_BUF text = GUARDED_BUF;
    bytes_cut(&jwt, '.');
    AUTO_JSON *claims =
        base64url_decode(bytes_cut(&jwt, '.'), &text) ? json_parse(buf_view(&text)) : NULL;
    AUTO_JSON *ours = must(cJSON_CreateObject());
    cJSON *account = must(cJSON_AddObjectToObject(ours, OPENAI_CLAIMS));
    json_add_text(ours, "email", json_text(claims, "email"));
    for (strv name = STRV("chatgpt_plan_type", "chatgpt_account_id", "chatgpt_user_id"); *name;
         name++)
        json_add_text(account, *name, json_text(json_get(claims, OPENAI_CLAIMS), *name));

    AUTO_BUF payload = {0};
    AUTO_BUF token = {0};
    json_print(ours, &payload);
    base64url_encode(BYTES("{\"alg\":\"none\"}"), &token);
    buf_add_byte(&token, '.');
    base64url_encode(buf_view(&payload), &token);
    buf_add_text(&token, ".unsigned");
    strvec_set(values, BYTES("CODEX_ID_TOKEN"), buf_view(&token));
}

void edits_add_codex_values(const struct credential *login, const struct config *config,
                            struct strvec *values)
{
    AUTO_STRING *path = login->source.file
                            ? config_resolve_path(config, login->source.file)
                            : source_login_path(bytes_of(getenv(CODEX_HOME_VARIABLE)));
    AUTO_BUF file = GUARDED_BUF;
    AUTO_BUF now = {0};
    AUTO_JSON *json = regular_file_read(path, MIB, &file) ? json_parse(buf_view(&file)) : NULL;
    const cJSON *tokens = json_get(json, "tokens");
    clock_format(clock_wall(), &now);
    strvec_set(values, BYTES("CODEX_NOW"), buf_view(&now));
    strvec_set(values, BYTES("CODEX_ACCOUNT"), bytes_of(json_text(tokens, "account_id")));
    add_id_token(json_text(tokens, "id_token"), values);
}
