/* The settings of credentials that sign requests, or that are traded for access tokens. */
#include "config/schema.h"
#include "config/values.h"

static bool read_token_url(struct reader *reader, const struct yaml *node, void *target)
{
    struct url *url = ARENA_NEW(&reader->config->arena, struct url, 1);
    *(const struct url **)target = url;
    return schema_expect_text(reader, node) &&
           (value_url(node->text, url, reader->error) || schema_locate(reader, node));
}

static bool read_secret_place(struct reader *reader, const struct yaml *node, void *target)
{
    *(bool *)target = string_is(node->text, "body");
    return *(bool *)target || string_is(node->text, "basic") ||
           schema_fail(reader, node, "write basic or body");
}

bool read_oauth(struct reader *reader, const struct yaml *node, void *target)
{
    static const struct setting settings[] = {
        {"token_url", read_token_url, offsetof(struct oauth_settings, token_url)},
        {"client_id", read_text, offsetof(struct oauth_settings, client_id)},
        {"scope", read_texts, offsetof(struct oauth_settings, scopes)},
        {"audience", read_text, offsetof(struct oauth_settings, audience)},
        {"secret_in", read_secret_place, offsetof(struct oauth_settings, secret_in_body)},
        {0},
    };
    return schema_map(reader, node, settings, target);
}

static bool check_client(struct reader *reader, const struct yaml *oauth,
                         const struct credential *credential)
{
    const struct oauth_settings *settings = &credential->oauth;
    if (!settings->token_url || !settings->client_id)
        return schema_fail(reader, oauth, "add `%s:` below it",
                           settings->token_url ? "client_id" : "token_url");
    return settings->token_url->secure || credential->allows_plaintext ||
           schema_fail(reader, yaml_get(oauth, "token_url"),
                       "the secret would travel unencrypted; use https://, or set `plaintext: "
                       "true` for this credential");
}

bool settle_kind(struct reader *reader, const struct yaml *node, struct credential *credential)
{
    const struct oauth_settings *settings = &credential->oauth;
    const struct yaml *oauth = yaml_get(node, "oauth");
    const struct yaml *misplaced = oauth ? oauth : yaml_get(node, "in");
    credential->kind = credential->provider ? credential->provider->kind : KEY_PLAIN;

    if (credential->source.profile && credential->kind != KEY_AWS)
        return schema_fail(reader, yaml_get(node, "source"),
                           "only " AWS_ID_VARIABLE " has a `profile`; remove it");
    if (credential->source.profile && !credential->source.file)
        return schema_fail(reader, yaml_get(node, "source"),
                           "a `profile` is a section of a file; write {file: ~/.aws/credentials, "
                           "profile: NAME}, or give the command its own --profile");
    if (credential->kind == KEY_AWS && misplaced)
        return schema_fail(
            reader, misplaced,
            "an AWS key signs requests and is not sent with them; remove this setting");
    if (credential->kind == KEY_GOOGLE && (settings->token_url || settings->client_id ||
                                           settings->audience || settings->secret_in_body))
        return schema_fail(reader, oauth,
                           "only `scope` belongs here; the account's own file has the rest");
    if (credential->kind == KEY_CODEX && !credential->source.file &&
        credential->source.kind != SOURCE_LOGIN)
        return schema_fail(reader, yaml_get(node, "source"),
                           "a renewed login has to be written back; write {login: codex}, or "
                           "{file: PATH} for an auth.json elsewhere");
    if (credential->kind != KEY_PLAIN || !oauth)
        return true;

    credential->kind = KEY_OAUTH;
    return check_client(reader, oauth, credential);
}
