#include "tokens/kinds/oauth.h"

#include <openssl/pem.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/json.h"
#include "config/values.h"
#include "tokens/kinds/login.h"
#include "tokens/sources/program.h"

#define GOOGLE_SCOPE   "https://www.googleapis.com/auth/cloud-platform"
#define RENEWAL_MARGIN MINUTES(10)
#define USUAL_LIFETIME MINUTES(15) /* of a token whose endpoint does not say */

static bool has_all(const cJSON *account, strv fields, struct error *error)
{
    for (; *fields; fields++)
        if (!json_text(account, *fields))
            return fail(error, "it lacks \"%s\"; download the account's key again", *fields);
    return true;
}

static bool is_service_account(const cJSON *account)
{
    return string_is(json_text(account, "type"), "service_account");
}

bool google_read_account(const struct config *config, struct bytes text, struct key *key,
                         struct error *error)
{
    AUTO_BUF file = GUARDED_BUF;
    if (!key->file && is_one_of(bytes_peek(text, 0), "/~.") && !bytes_has(text, "\n")) {
        AUTO_STRING *written = bytes_copy(text);
        AUTO_STRING *path = config_resolve_path(config, written);
        if (!source_read_file(path, key, &file, error))
            return false;
        text = bytes_trim(buf_view(&file));
    }

    AUTO_JSON *account = json_parse(text);
    if (!is_service_account(account) && !string_is(json_text(account, "type"), "authorized_user"))
        return fail(error, "it is neither the JSON of a service_account or an authorized_user, nor "
                           "the absolute path of such a file");
    if (!has_all(account,
                 is_service_account(account) ? STRV("client_email", "private_key")
                                             : STRV("client_id", "client_secret", "refresh_token"),
                 error))
        return false;

    secret_free(key->signing);
    free(key->project);
    key->signing = secret_new(text);
    key->is_quota_project = !is_service_account(account);
    key->project =
        string_copy(json_text(account, key->is_quota_project ? "quota_project_id" : "project_id"));
    return true;
}

static struct secret *secret_unless_empty(struct bytes text)
{
    return text.len ? secret_new(text) : NULL;
}

/* What stands between the armour's lines, which every key shares: as in a PEM file, and in JSON. */
static void list_private_key(struct bytes pem, struct secret *out[MOST_MINTING_SECRETS])
{
    AUTO_BUF escaped = GUARDED_BUF;
    bytes_cut(&pem, '\n');
    struct bytes body = bytes_trim(bytes_take_until(&pem, "-"));
    for (struct bytes rest = body; rest.len;) {
        buf_add(&escaped, bytes_cut(&rest, '\n'));
        buf_add_text(&escaped, rest.len ? "\\n" : "");
    }
    out[0] = secret_unless_empty(body);
    out[1] = secret_unless_empty(buf_view(&escaped));
}

void oauth_list_secrets(const struct credential *credential, const struct key *key,
                        struct secret *out[MOST_MINTING_SECRETS])
{
    bool is_account = credential->kind == KEY_GOOGLE && key->signing;
    AUTO_JSON *account = is_account ? json_parse(secret_open(key->signing)) : NULL;
    if (is_service_account(account)) {
        list_private_key(bytes_of(json_text(account, "private_key")), out);
        return;
    }
    out[0] = credential->kind == KEY_OAUTH
                 ? secret_copy(key->signing)
                 : secret_unless_empty(bytes_of(json_text(account, "client_secret")));
    out[1] = secret_unless_empty(bytes_of(json_text(account, "refresh_token")));
}

static void form_add(struct buf *form, const char *name, struct bytes value)
{
    if (value.len == 0)
        return;
    buf_printf(form, "%s%s=", buf_len(form) ? "&" : "", name);
    percent_encode(value, "", form);
}

static void add_segment(const cJSON *json, struct buf *jwt)
{
    AUTO_STRING *text = must(cJSON_PrintUnformatted(json));
    buf_add_text(jwt, buf_len(jwt) ? "." : "");
    base64url_encode(bytes_of(text), jwt);
}

static bool add_signature(const char *pem, struct buf *jwt)
{
    unsigned char signature[2 * KIB];
    size_t length = sizeof signature;
    BIO *text = must(BIO_new_mem_buf(pem, -1));
    EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, NULL, "");
    EVP_MD_CTX *context = must(EVP_MD_CTX_new());
    bool is_signed = key && EVP_PKEY_is_a(key, "RSA") &&
                     EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
                     EVP_DigestSign(context, signature, &length,
                                    (const unsigned char *)buf_view(jwt).ptr, buf_len(jwt)) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    BIO_free(text);

    buf_add_byte(jwt, '.');
    base64url_encode(bytes_at(signature, is_signed ? length : 0), jwt);
    return is_signed;
}

/* RFC 7523 §2.1 */
static bool assert_account(const cJSON *account, const char *audience, const char *scope,
                           struct buf *form, struct error *error)
{
    AUTO_JSON *header = must(cJSON_CreateObject());
    AUTO_JSON *claims = must(cJSON_CreateObject());
    AUTO_BUF jwt = {.care = BUF_WIPED};
    json_add_text(header, "alg", "RS256");
    json_add_text(header, "typ", "JWT");
    if (json_text(account, "private_key_id"))
        json_add_text(header, "kid", json_text(account, "private_key_id"));
    json_add_text(claims, "iss", json_text(account, "client_email"));
    json_add_text(claims, "aud", audience);
    json_add_text(claims, "scope", *scope ? scope : GOOGLE_SCOPE);
    json_add_number(claims, "iat", clock_wall() / 1000);
    json_add_number(claims, "exp", json_number(claims, "iat") + 3600);

    add_segment(header, &jwt);
    add_segment(claims, &jwt);
    if (!add_signature(json_text(account, "private_key"), &jwt))
        return fail(error, "its private_key is not an RSA key; download the account's key again");
    form_add(form, "grant_type", BYTES("urn:ietf:params:oauth:grant-type:jwt-bearer"));
    form_add(form, "assertion", buf_view(&jwt));
    return true;
}

static bool ask_as_account(const cJSON *account, const char *scope, struct token_request *request,
                           struct error *error)
{
    const char *url =
        json_text(account, "token_uri") ? json_text(account, "token_uri") : GOOGLE_TOKEN_URL;
    if (!value_url(url, &request->url, error) || !request->url.secure)
        return fail(error, "its token_uri is not an https:// URL");
    if (is_service_account(account))
        return assert_account(account, url, scope, &request->form, error);

    form_add(&request->form, "grant_type", BYTES("refresh_token")); /* RFC 6749 §6 */
    for (strv field = STRV("client_id", "client_secret", "refresh_token"); *field; field++)
        form_add(&request->form, *field, bytes_of(json_text(account, *field)));
    form_add(&request->form, "scope", bytes_of(scope));
    return true;
}

/* RFC 6749 §4.4.2 and §2.3.1 */
static void ask_as_client(const struct oauth_settings *settings, struct bytes secret,
                          const char *scope, struct token_request *request)
{
    request->url = *settings->token_url;
    form_add(&request->form, "grant_type", BYTES("client_credentials"));
    form_add(&request->form, "scope", bytes_of(scope));
    form_add(&request->form, "audience", bytes_of(settings->audience));
    if (settings->secret_in_body) {
        form_add(&request->form, "client_id", bytes_of(settings->client_id));
        form_add(&request->form, "client_secret", secret);
        return;
    }

    AUTO_BUF login = GUARDED_BUF;
    percent_encode(bytes_of(settings->client_id), "", &login);
    buf_add_byte(&login, ':');
    percent_encode(secret, "", &login);
    buf_add_text(&request->authorization, "Basic ");
    base64_encode(buf_view(&login), &request->authorization);
}

/* Microsoft's endpoints give the number as a string. */
static millis lifetime_in(const cJSON *answer)
{
    uint64_t seconds;
    if (!bytes_to_number(bytes_of(json_text(answer, "expires_in")), 10, UINT32_MAX, &seconds))
        seconds = (uint64_t)json_number(answer, "expires_in");
    return seconds && seconds <= UINT32_MAX ? SECONDS(seconds) : USUAL_LIFETIME;
}

/* An endpoint may quote the request back, so its words end before any secret that we sent. */
static struct bytes before_echo(struct bytes words, const struct token_request *request)
{
    struct bytes login = buf_view(&request->authorization);
    if (bytes_skip(&login, "Basic "))
        words = bytes_first(words, bytes_find(words, bytes_take_until(&login, "=")));
    for (struct bytes form = buf_view(&request->form); form.len;) {
        struct bytes value = bytes_cut(&form, '&');
        if (!strv_has(STRV("client_secret", "refresh_token", "assertion"), bytes_cut(&value, '=')))
            continue;
        AUTO_BUF plain = GUARDED_BUF;
        percent_decode(value, &plain);
        words = bytes_first(words, bytes_find(words, value));
        words = bytes_first(words, bytes_find(words, buf_view(&plain)));
    }
    return words;
}

static bool read_answer(const struct token_request *request, unsigned status, const cJSON *answer,
                        struct key *key, struct error *error)
{
    struct bytes token = bytes_of(json_text(answer, "access_token"));
    if (status != 200 || token.len == 0) {
        AUTO_BUF said = {0};
        for (strv field = STRV("error", "error_description"); *field; field++) {
            buf_add_text(&said, json_text(answer, *field) ? ": " : "");
            complaint_quote(before_echo(bytes_of(json_text(answer, *field)), request),
                            secret_open(key->signing), &said);
        }
        return fail(error, "it answered %u, with no access token%s", status, buf_string(&said));
    }
    if (!key_check(token, error))
        return fail_in(error, "its access token");

    millis lifetime = lifetime_in(answer);
    key->secret = secret_new(token);
    key->renewal =
        clock_wall() + (lifetime > 2 * RENEWAL_MARGIN ? lifetime - RENEWAL_MARGIN : lifetime / 2);
    return true;
}

static void request_free(struct token_request *request)
{
    buf_free(&request->form);
    buf_free(&request->authorization);
}

static bool mint(const struct credential *credential, const struct http_client *http_client,
                 struct key *key, struct error *error)
{
    CLEANUP(request_free)
    struct token_request request = {
        .form = GUARDED_BUF, GUARDED_BUF, credential->source.time_limit};
    AUTO_JSON *account =
        credential->kind == KEY_GOOGLE ? json_parse(secret_open(key->signing)) : NULL;
    AUTO_BUF scope = {0};
    strv_join(credential->oauth.scopes, " ", &scope);
    if (!account)
        ask_as_client(&credential->oauth, secret_open(key->signing), buf_string(&scope), &request);
    else if (!ask_as_account(account, buf_string(&scope), &request, error))
        return false;

    unsigned status;
    AUTO_BUF text = GUARDED_BUF;
    bool has_answered = http_client->post(http_client, &request, &status, &text, error);
    AUTO_JSON *answer = json_parse(buf_view(&text));
    return (has_answered &&
            login_keep_refresh_token(key, json_text(account, "refresh_token"),
                                     json_text(answer, "refresh_token"), error) &&
            read_answer(&request, status, answer, key, error)) ||
           fail_in(error, "cannot get an access token from %s",
                   host_format_short(&request.url.host).text);
}

/* Another process may have spent the refresh token since the file was read. */
bool oauth_mint(const struct credential *credential, const struct http_client *http_client,
                struct key *key, struct error *error)
{
    if (credential->kind != KEY_GOOGLE || !key->file)
        return mint(credential, http_client, key, error);

    AUTO_STRING *path = string_copy(key->file);
    AUTO_FD lock = login_lock(path);
    AUTO_BUF text = GUARDED_BUF;
    if (file_stamp(path) != key->file_stamp &&
        !(source_read_file(path, key, &text, error) &&
          google_read_account(NULL, bytes_trim(buf_view(&text)), key, error)))
        return false;
    return mint(credential, http_client, key, error);
}
