/* A Google service account or a user's login, which is traded for access tokens. */
#include <openssl/pem.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/json.h"
#include "config/values.h"
#include "tokens/kinds/google_stand_in.h"
#include "tokens/kinds/login.h"

#define GOOGLE_SCOPE "https://www.googleapis.com/auth/cloud-platform"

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

/* From its JSON, or from the path of a file with that. */
static bool read_account(const struct config *config, struct bytes text, struct key *key,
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
    key->signing_is_json = true;
    key->is_quota_project = !is_service_account(account);
    key->project =
        string_copy(json_text(account, key->is_quota_project ? "quota_project_id" : "project_id"));
    return true;
}

static bool read_key(const struct config *config, UNUSED const struct credential *credential,
                     const struct fetched *fetched, struct key *key, struct error *error)
{
    return read_account(config, bytes_trim(buf_view(&fetched->text)), key, error);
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

static void list_secrets(const struct key *key, struct secret *out[MOST_MINTING_SECRETS])
{
    AUTO_JSON *account = json_parse_secret(key->signing);
    if (is_service_account(account)) {
        list_private_key(bytes_of(json_text(account, "private_key")), out);
        return;
    }
    out[0] = secret_unless_empty(bytes_of(json_text(account, "client_secret")));
    out[1] = secret_unless_empty(bytes_of(json_text(account, "refresh_token")));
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

/* Another process may have spent the refresh token since the file was read. */
static bool read_again(struct key *key, struct error *error)
{
    AUTO_STRING *path = string_copy(key->file);
    AUTO_BUF text = GUARDED_BUF;
    return file_stamp(path) == key->file_stamp ||
           (source_read_file(path, key, &text, error) &&
            read_account(NULL, bytes_trim(buf_view(&text)), key, error));
}

static bool mint(const struct credential *credential, const struct http_client *http_client,
                 struct key *key, struct error *error)
{
    AUTO_FD lock = key->file ? login_lock(key->file) : -1;
    if (key->file && !read_again(key, error))
        return false;

    AUTO_JSON *account = json_parse_secret(key->signing);
    AUTO_TOKEN_REQUEST request = token_request_new(credential);
    request.refresh_token = json_text(account, "refresh_token");
    return ask_as_account(account, buf_string(&request.scope), &request, error) &&
           token_request_send(&request, http_client, key, error);
}

/* Some of Google's SDKs have an endpoint built in, whatever the account's file says. */
static const struct url *token_endpoint(UNUSED const struct credential *credential, size_t n)
{
    static const struct url endpoints[] = {
        {{"oauth2.googleapis.com", PORT_HTTPS}, "/token", true},
        {{"www.googleapis.com", PORT_HTTPS}, "/oauth2/v4/token", true},
    };
    return n < COUNT(endpoints) ? &endpoints[n] : NULL;
}

const struct credential_ops google_ops = {
    .read = read_key,
    .names_file = true,
    .mint = mint,
    .list_minting_secrets = list_secrets,
    .add_stand_in = google_add_stand_in,
    .token_endpoint = token_endpoint,
    .takes_assertions = true,
};
