#include "proxy/policy/refusal.h"

#include <stdio.h>

#include "base/encoding.h"

static const struct {
    const char *name;
    unsigned status;
    const char *proxy_error; /* RFC 9209 §2.3 */
} refusals[REFUSAL_COUNT] = {
    [REFUSAL_BAD_REQUEST] = {"bad_request", 400, "http_request_error"},
    [REFUSAL_BODY_TOO_LARGE] = {"body_too_large", 413, "http_request_error"},
    [REFUSAL_TARGET_TOO_LONG] = {"target_too_long", 414, "http_request_error"},
    [REFUSAL_HEAD_TOO_LARGE] = {"head_too_large", 431, "http_request_error"},
    [REFUSAL_TOKEN_INVALID] = {"token_invalid", 401, "http_request_denied"},
    [REFUSAL_HOST_NOT_ALLOWED] = {"host_not_allowed", 403, "http_request_denied"},
    [REFUSAL_RULE_NOT_MATCHED] = {"rule_not_matched", 403, "http_request_denied"},
    [REFUSAL_ADDRESS_NOT_ALLOWED] = {"address_not_allowed", 403, "destination_ip_prohibited"},
    [REFUSAL_TOKEN_WRONG_HOST] = {"token_wrong_host", 403, "http_request_denied"},
    [REFUSAL_FOREIGN_CREDENTIAL] = {"foreign_credential", 403, "http_request_denied"},
    [REFUSAL_PLAINTEXT_CREDENTIAL] = {"plaintext_credential", 403, "http_request_denied"},
    [REFUSAL_CANNOT_SIGN] = {"cannot_sign", 403, "http_request_denied"},
    [REFUSAL_PROXY_AUTH_REQUIRED] = {"proxy_auth_required", 407, "http_request_denied"},
    [REFUSAL_HOST_MISMATCH] = {"host_mismatch", 421, "http_request_denied"},
    [REFUSAL_RATE_LIMITED] = {"rate_limited", 429, "http_request_denied"},
    [REFUSAL_OVERLOADED] = {"overloaded", 503, "connection_limit_reached"},
    /* 400 is the one status at which every agent stops, and shows the message. */
    [REFUSAL_BUDGET_EXCEEDED] = {"budget_exceeded", 400, "http_request_denied"},
    [REFUSAL_CANNOT_METER] = {"cannot_meter", 400, "http_request_denied"},
    [REFUSAL_LEDGER_UNAVAILABLE] = {"ledger_unavailable", 503, "proxy_internal_error"},
    [REFUSAL_HOST_DENIED] = {"host_denied", 403, "http_request_denied"},
    [REFUSAL_APPROVAL_DENIED] = {"approval_denied", 403, "http_request_denied"},
    [REFUSAL_PROVIDER_FETCH_DENIED] = {"provider_fetch_denied", 403, "http_request_denied"},
    [REFUSAL_GIT_NOT_ALLOWED] = {"git_not_allowed", 403, "http_request_denied"},
    [REFUSAL_TOOL_NOT_ALLOWED] = {"tool_not_allowed", 403, "http_request_denied"},
    [REFUSAL_UPSTREAM_UNREACHABLE] = {"upstream_unreachable", 502, "destination_unavailable"},
    [REFUSAL_UPSTREAM_CERTIFICATE] = {"upstream_certificate", 502, "tls_certificate_error"},
    [REFUSAL_UPSTREAM_PROTOCOL] = {"upstream_protocol", 502, "http_protocol_error"},
    [REFUSAL_RESPONSE_WITHHELD] = {"response_withheld", 502, "http_response_content_coding"},
    [REFUSAL_UPSTREAM_TIMEOUT] = {"upstream_timeout", 504, "http_response_timeout"},
};

void refusal_set(struct refusal *refusal, enum refusal_code code, const char *format, ...)
{
    refusal->code = code;
    refusal->retry_after = 1;
    va_list args;
    va_start(args, format);
    vsnprintf(refusal->message, sizeof refusal->message, format, args);
    va_end(args);
}

void refusal_for_flaw(struct refusal *refusal, struct flaw flaw, size_t head_limit)
{
    if (flaw.kind == FLAW_TARGET_TOO_LONG)
        refusal_set(refusal, REFUSAL_TARGET_TOO_LONG,
                    "The URL is longer than %zu bytes. Send the data in the body instead.",
                    size_min(LONGEST_TARGET, head_limit));
    else if (flaw.kind == FLAW_HEAD_TOO_LARGE)
        refusal_set(refusal, REFUSAL_HEAD_TOO_LARGE,
                    "The request's head has more than %zu bytes or %d fields. Send less, or raise "
                    "limits.head_bytes in egress.yaml.",
                    head_limit, MOST_FIELDS);
    else
        refusal_set(refusal, REFUSAL_BAD_REQUEST, "The request is not valid HTTP: %s.", flaw.what);
}

const char *refusal_name(enum refusal_code code)
{
    return refusals[code].name;
}

bool refusal_is_denial(enum refusal_code code)
{
    return code != REFUSAL_NONE && code < REFUSAL_UPSTREAM_UNREACHABLE;
}

static void add_field(struct head *head, const char *name, const char *value)
{
    head->fields.items[head->fields.count++] =
        (struct field){.name = bytes_of(name), bytes_of(value)};
}

void own_response_of(unsigned status, struct buf *json, struct own_response *out)
{
    out->body = buf_take(json);
    out->head = (struct head){
        .status = status,
        .reason = bytes_of(status_reason(status)),
        .fields = {out->fields, 0},
        .body = BODY_SIZED,
        .has_length = true,
        .length = buf_len(&out->body),
    };
    add_field(&out->head, "Content-Type", "application/json");
    add_field(&out->head, "Cache-Control", "no-store");
}

static void write_error(const struct refusal *refusal, struct buf *out)
{
    buf_printf(out, "\"error\":{\"type\":\"hermes_egress\",\"code\":\"%s\",\"message\":",
               refusal_name(refusal->code));
    json_quote(bytes_of(refusal->message), out);
    buf_add_text(out, "}}\n");
}

void refusal_write_event(const struct refusal *refusal, struct buf *out)
{
    buf_printf(out, "{\"type\":\"error\",\"status\":%u,", refusals[refusal->code].status);
    write_error(refusal, out);
}

void refusal_respond_with(const struct refusal *refusal, unsigned status, const char *type,
                          struct buf *body, struct own_response *out)
{
    enum refusal_code code = refusal->code;
    own_response_of(status, body, out);
    out->fields[0].value = bytes_of(type);

    snprintf(out->proxy_status, sizeof out->proxy_status, "hermes-egress; error=%s; details=\"%s\"",
             refusals[code].proxy_error, refusal_name(code));
    snprintf(out->retry_after, sizeof out->retry_after, "%u", refusal->retry_after);
    add_field(&out->head, "Proxy-Status", out->proxy_status);
    if (code == REFUSAL_PROXY_AUTH_REQUIRED)
        add_field(&out->head, "Proxy-Authenticate", "Basic realm=\"hermes-egress\"");
    if (refusals[code].status == 429 || refusals[code].status == 503)
        add_field(&out->head, "Retry-After", out->retry_after);
}

void refusal_respond(const struct refusal *refusal, struct own_response *out)
{
    struct buf json = {0};
    buf_add_byte(&json, '{');
    write_error(refusal, &json);
    refusal_respond_with(refusal, refusals[refusal->code].status, "application/json", &json, out);
}

void refusal_respond_to_git(const struct refusal *refusal, struct own_response *out)
{
    struct buf text = {0};
    buf_printf(&text, "hermes-egress (%s): %s\n", refusal_name(refusal->code), refusal->message);
    refusal_respond_with(refusal, refusals[refusal->code].status, "text/plain", &text, out);
}

static const char *grpc_status_for(unsigned status)
{
    return status == 401   ? "16"  /* UNAUTHENTICATED */
           : status == 403 ? "7"   /* PERMISSION_DENIED */
           : status == 429 ? "8"   /* RESOURCE_EXHAUSTED */
           : status >= 500 ? "14"  /* UNAVAILABLE */
                           : "13"; /* INTERNAL */
}

void refusal_respond_to_grpc(const struct refusal *refusal, struct own_response *out)
{
    refusal_respond(refusal, out);
    buf_clear(&out->body);
    buf_printf(&out->body, "hermes_egress %s: ", refusal_name(refusal->code));
    percent_encode(bytes_of(refusal->message), " `:,;/()'*", &out->body);

    out->fields[0].value = BYTES("application/grpc");
    out->head.length = 0;
    out->head.is_whole = true;
    add_field(&out->head, "grpc-status", grpc_status_for(out->head.status));
    add_field(&out->head, "grpc-message", buf_string(&out->body));
}
