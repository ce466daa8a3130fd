/* An OAuth 2 client's secret, which is traded for access tokens. */
#include "base/encoding.h"
#include "tokens/kinds/kind.h"

static bool read_key(UNUSED const struct config *config, UNUSED const struct credential *credential,
                     const struct fetched *fetched, struct key *key, struct error *error)
{
    struct bytes text = bytes_trim(buf_view(&fetched->text));
    return key_check(text, error) && (key->signing = secret_new(text));
}

static void list_secrets(const struct key *key, struct secret *out[MOST_MINTING_SECRETS])
{
    out[0] = secret_copy(key->signing);
}

static void encode(struct bytes text, struct buf *out)
{
    percent_encode(text, "", out);
}

/* RFC 6749 §2.3.1 */
static void authenticate(const struct oauth_settings *settings, const struct secret *secret,
                         struct token_request *request)
{
    if (settings->secret_in_body) {
        form_add(&request->form, "client_id", bytes_of(settings->client_id));
        buf_add_text(&request->form, "&client_secret=");
        secret_encode(secret, encode, &request->form);
        return;
    }

    AUTO_BUF login = GUARDED_BUF;
    encode(bytes_of(settings->client_id), &login);
    buf_add_byte(&login, ':');
    secret_encode(secret, encode, &login);
    buf_add_text(&request->authorization, "Basic ");
    base64_encode(buf_view(&login), &request->authorization);
}

/* RFC 6749 §4.4.2 */
static bool mint(const struct credential *credential, const struct http_client *http_client,
                 struct key *key, struct error *error)
{
    const struct oauth_settings *settings = &credential->oauth;
    AUTO_TOKEN_REQUEST request = token_request_new(credential);
    request.url = *settings->token_url;
    form_add(&request.form, "grant_type", BYTES("client_credentials"));
    form_add(&request.form, "scope", buf_view(&request.scope));
    form_add(&request.form, "audience", bytes_of(settings->audience));
    authenticate(settings, key->signing, &request);
    return token_request_send(&request, http_client, key, error);
}

static const struct url *token_endpoint(const struct credential *credential, size_t n)
{
    return n == 0 ? credential->oauth.token_url : NULL;
}

const struct credential_ops oauth_client_ops = {
    .read = read_key,
    .mint = mint,
    .list_minting_secrets = list_secrets,
    .token_endpoint = token_endpoint,
};
