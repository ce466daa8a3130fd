#include "tokens/kinds/token_request.h"

#include "base/encoding.h"
#include "base/json.h"
#include "tokens/kinds/login.h"
#include "tokens/sources/program.h"

#define RENEWAL_MARGIN MINUTES(10)
#define USUAL_LIFETIME MINUTES(15) /* of a token whose endpoint does not say */

void form_add(struct buf *form, const char *name, struct bytes value)
{
    if (value.len == 0)
        return;
    buf_printf(form, "%s%s=", buf_len(form) ? "&" : "", name);
    percent_encode(value, "", form);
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
            struct bytes words = before_echo(bytes_of(json_text(answer, *field)), request);
            complaint_quote(bytes_first(words, secret_find_in(key->signing, words)), NO_BYTES,
                            &said);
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

struct token_request token_request_new(const struct credential *credential)
{
    struct token_request request = {
        .form = GUARDED_BUF, GUARDED_BUF, credential->source.time_limit};
    strv_join(credential->oauth.scopes, " ", &request.scope);
    return request;
}

bool token_request_send(const struct token_request *request, const struct http_client *http_client,
                        struct key *key, struct error *error)
{
    unsigned status;
    AUTO_BUF text = GUARDED_BUF;
    bool has_answered = http_client->post(http_client, request, &status, &text, error);
    AUTO_JSON *answer = json_parse(buf_view(&text));
    return (has_answered &&
            login_keep_refresh_token(key, request->refresh_token,
                                     json_text(answer, "refresh_token"), error) &&
            read_answer(request, status, answer, key, error)) ||
           fail_in(error, "cannot get an access token from %s",
                   host_format_short(&request->url.host).text);
}

void token_request_free(struct token_request *request)
{
    buf_free(&request->form);
    buf_free(&request->authorization);
    buf_free(&request->scope);
}
