/* Codex's ChatGPT login. Its file is shared with Codex on the host, and a refresh token works only
 * once. So the file's access token is used for as long as it lasts, and a new one is written back
 * before it is used. */
#include "base/encoding.h"
#include "base/file.h"
#include "tokens/kinds/kind.h"
#include "tokens/kinds/login.h"

#define CLIENT_ID "app_EMoamEEZ73f0CkXaXp7hrann" /* Codex's own, which is public */

/* Codex itself refreshes 5 minutes before the end. Going first spares both sides a race. */
#define RENEWAL_MARGIN MINUTES(10)
#define USUAL_LIFETIME DAYS(8) /* of an access token that does not say */
#define SHORTEST_USE   MINUTES(1)
#define PATIENCE       SECONDS(5) /* for Codex on the host to save what it got */

static const struct url token_url = {{"auth.openai.com", PORT_HTTPS}, "/oauth/token", true};

static const char *token_in(const cJSON *login, const char *name)
{
    return json_text(json_get(login, "tokens"), name);
}

static bool take_login(struct bytes text, struct key *key, struct error *error)
{
    AUTO_JSON *login = json_parse(text);
    if (!token_in(login, "access_token") || !token_in(login, "refresh_token"))
        return fail(error, "it holds no ChatGPT login; run `codex login`");
    secret_free(key->signing);
    key->signing = secret_new(text);
    key->signing_is_json = true;
    return true;
}

static bool read_key(UNUSED const struct config *config, UNUSED const struct credential *credential,
                     const struct fetched *fetched, struct key *key, struct error *error)
{
    return take_login(buf_view(&fetched->text), key, error);
}

static bool read_again(struct key *key, struct error *error)
{
    AUTO_STRING *path = string_copy(key->file);
    AUTO_BUF text = GUARDED_BUF;
    return source_read_file(path, key, &text, error) && take_login(buf_view(&text), key, error);
}

static void list_secrets(const struct key *key, struct secret *out[MOST_MINTING_SECRETS])
{
    AUTO_JSON *login = json_parse_secret(key->signing);
    out[0] = secret_new(bytes_of(token_in(login, "refresh_token")));
}

static millis expiry_of(const cJSON *login)
{
    struct bytes jwt = bytes_of(token_in(login, "access_token"));
    AUTO_BUF text = GUARDED_BUF;
    bytes_cut(&jwt, '.');
    AUTO_JSON *claims =
        base64url_decode(bytes_cut(&jwt, '.'), &text) ? json_parse(buf_view(&text)) : NULL;
    int64_t stated = json_number(claims, "exp");
    if (stated > 0 && stated < INT64_MAX / 1000)
        return SECONDS(stated);

    millis then;
    return clock_parse(bytes_of(json_text(login, "last_refresh")), &then) ? then + USUAL_LIFETIME
                                                                          : 0;
}

static bool is_fresh(const struct key *key)
{
    AUTO_JSON *login = json_parse_secret(key->signing);
    return expiry_of(login) - RENEWAL_MARGIN > clock_wall();
}

static bool use_access_token(struct key *key, struct error *error)
{
    AUTO_JSON *login = json_parse_secret(key->signing);
    struct bytes token = bytes_of(token_in(login, "access_token"));
    millis renewal = expiry_of(login) - RENEWAL_MARGIN, soonest = clock_wall() + SHORTEST_USE;
    key->renewal = renewal > soonest ? renewal : soonest;
    return (key_check(token, error) && (key->secret = secret_new(token))) ||
           fail_in(error, "its access token");
}

static bool save_answer(const cJSON *answer, struct key *key, struct error *error)
{
    AUTO_JSON *login = json_parse_secret(key->signing);
    AUTO_BUF now = {0};
    clock_format(clock_wall(), &now);
    json_add_text(login, "last_refresh", buf_string(&now));
    for (strv name = STRV("id_token", "access_token", "refresh_token"); *name; name++)
        if (bytes_of(json_text(answer, *name)).len)
            login_replace_token(cJSON_GetObjectItemCaseSensitive(login, "tokens"), *name,
                                json_text(answer, *name));
    if (login_save(key, login, error))
        return true;
    error_add_context(error, "the renewed login cannot be saved, so run `codex login` again");
    error->number = LOGIN_SPENT;
    return false;
}

/* Codex on the host takes no lock, so it may have used the refresh token a moment before us. */
static bool await_hosts_login(struct key *key, struct error *error)
{
    for (millis end = clock_steady() + PATIENCE; clock_steady() < end; clock_sleep(50))
        if (file_stamp(key->file) != key->file_stamp && read_again(key, error) && is_fresh(key))
            return true;
    error_set(error, false, "the login has ended; run `codex login`");
    error->number = LOGIN_SPENT;
    return false;
}

static bool refresh(const struct credential *credential, const struct http_client *http_client,
                    struct key *key, struct error *error)
{
    AUTO_JSON *login = json_parse_secret(key->signing);
    AUTO_TOKEN_REQUEST request = token_request_new(credential);
    AUTO_BUF text = GUARDED_BUF;
    unsigned status;
    request.url = token_url;
    request.is_json = true;
    buf_add_text(&request.form, "{\"client_id\":\"" CLIENT_ID
                                "\",\"grant_type\":\"refresh_token\",\"refresh_token\":");
    json_quote(bytes_of(token_in(login, "refresh_token")), &request.form);
    buf_add_byte(&request.form, '}');
    if (!login_can_be_saved(key, error) ||
        !http_client->post(http_client, &request, &status, &text, error))
        return fail_in(error, "cannot renew the login at %s", token_url.host.name);

    AUTO_JSON *answer = json_parse(buf_view(&text));
    if (status == 200 && json_text(answer, "access_token"))
        return save_answer(answer, key, error);
    if (status == 400 || status == 401)
        return await_hosts_login(key, error);
    return fail(error, "cannot renew the login: %s answered %u", token_url.host.name, status);
}

static bool mint(const struct credential *credential, const struct http_client *http_client,
                 struct key *key, struct error *error)
{
    AUTO_FD lock = login_lock(key->file);
    return read_again(key, error) &&
           (is_fresh(key) || refresh(credential, http_client, key, error)) &&
           use_access_token(key, error);
}

static const struct url *token_endpoint(UNUSED const struct credential *credential, size_t n)
{
    return n == 0 ? &token_url : NULL;
}

const struct credential_ops codex_ops = {
    .read = read_key,
    .mint = mint,
    .list_minting_secrets = list_secrets,
    .token_endpoint = token_endpoint,
};
