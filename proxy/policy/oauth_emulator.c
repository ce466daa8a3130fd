#include "proxy/policy/oauth_emulator.h"

#include "base/encoding.h"
#include "base/json.h"
#include "tokens/kinds/kind.h"
#include "tokens/token.h"

#define CLAIMED_LIFETIME HOURS(1)

static bool is_for(const struct inspection *in, const struct url *url)
{
    struct bytes path = bytes_of(url->path);
    return in->destination->secure == url->secure &&
           host_equal(&in->destination->host, &url->host) &&
           bytes_equal(request_path(in->request), bytes_cut(&path, '?'));
}

static bool is_endpoint_of(const struct inspection *in, const struct credential *credential)
{
    const struct credential_ops *ops = credential_ops(credential->kind);
    const struct url *url;
    for (size_t n = 0; ops->token_endpoint && (url = ops->token_endpoint(credential, n)); n++)
        if (is_for(in, url))
            return true;
    return false;
}

const struct grant *oauth_emulator_for(const struct inspection *in)
{
    const struct policy *policy = in->policy;
    if (!policy->has_minted_keys || !bytes_is(in->request->method, "POST"))
        return NULL;
    for (size_t i = 0; i < policy->config->credentials.count; i++)
        if (policy->grants[i].key && is_endpoint_of(in, policy->grants[i].credential))
            return &policy->grants[i];
    return NULL;
}

static bool token_in(struct bytes text, struct buf *token)
{
    buf_add(token, token_find(text));
    return buf_len(token);
}

bool token_in_assertion(struct bytes jwt, struct buf *token)
{
    for (int segment = 0; segment < 2 && bytes_starts(jwt, "eyJ"); segment++) {
        AUTO_BUF json = {0};
        if (base64url_decode(bytes_take_until(&jwt, "%=."), &json) &&
            token_in(buf_view(&json), token))
            return true;
        bytes_cut(&jwt, '.');
    }
    return false;
}

static struct bytes assertion_in(struct bytes body)
{
    return bytes_from(body, bytes_find(body, BYTES("eyJ")));
}

/* The claims by which a service account asks to be somebody else, or for another kind of token. */
static const char *objection_to(struct bytes jwt)
{
    AUTO_BUF text = {0};
    bytes_cut(&jwt, '.');
    AUTO_JSON *claims =
        base64url_decode(bytes_take_until(&jwt, "%=."), &text) ? json_parse(buf_view(&text)) : NULL;
    const char *subject = json_text(claims, "sub");
    if (json_get(claims, "target_audience"))
        return "an ID token";
    return subject && *subject && !token_appears_in(bytes_of(subject))
               ? "a token on behalf of another user"
               : NULL;
}

bool oauth_emulator_find(const struct head *request, struct bytes body, struct buf *token)
{
    const struct field *field = fields_find(&request->fields, FIELD_AUTHORIZATION);
    struct bytes basic = field ? field->value : NO_BYTES;
    AUTO_BUF login = {0};
    if (bytes_skip_nocase(&basic, "Basic ") && base64_decode(bytes_trim(basic), &login) &&
        token_in(buf_view(&login), token))
        return true;
    return token_in(body, token) || token_in_assertion(assertion_in(body), token);
}

bool oauth_emulator_admits(const struct inspection *in, struct bytes token, struct bytes body)
{
    const struct grant *grant = places_accept(in, token_digest(token));
    if (!grant)
        return false;

    const struct credential *credential = grant->credential;
    if (!is_endpoint_of(in, credential))
        return refuse(in->refusal, REFUSAL_TOKEN_WRONG_HOST,
                      "This is not the token endpoint of %s. Send the token of the credential that "
                      "it belongs to.",
                      credential->name);

    const char *objection = credential_ops(credential->kind)->takes_assertions
                                ? objection_to(assertion_in(body))
                                : NULL;
    return !objection ||
           refuse(in->refusal, REFUSAL_CANNOT_SIGN,
                  "%s gives the account's own access token, and this request is for %s. Get that "
                  "outside the sandbox, as another credential with a `command` source.",
                  credential->name, objection);
}

void oauth_emulator_answer(const struct head *request, struct bytes body,
                           const struct token_entry *entry, struct own_response *out)
{
    AUTO_BUF token = {0};
    oauth_emulator_find(request, body, &token);

    millis lifetime = clock_sooner(entry->expires, clock_wall() + CLAIMED_LIFETIME) - clock_wall();
    struct buf json = {0};
    buf_printf(&json, "{\"access_token\":\"%s\",\"token_type\":\"Bearer\",\"expires_in\":%ld}\n",
               buf_string(&token), (long)(lifetime + 999) / 1000);
    own_response_of(200, &json, out);
}
