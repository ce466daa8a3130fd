/* The reasons for which the proxy refuses a request, and the response that tells the client. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "proxy/http/message.h"

enum refusal_code {
    REFUSAL_NONE,
    REFUSAL_BAD_REQUEST,
    REFUSAL_BODY_TOO_LARGE,
    REFUSAL_TARGET_TOO_LONG,
    REFUSAL_HEAD_TOO_LARGE,
    REFUSAL_TOKEN_INVALID,
    REFUSAL_HOST_NOT_ALLOWED,
    REFUSAL_RULE_NOT_MATCHED,
    REFUSAL_ADDRESS_NOT_ALLOWED,
    REFUSAL_TOKEN_WRONG_HOST,
    REFUSAL_FOREIGN_CREDENTIAL,
    REFUSAL_PLAINTEXT_CREDENTIAL,
    REFUSAL_CANNOT_SIGN,
    REFUSAL_PROXY_AUTH_REQUIRED,
    REFUSAL_HOST_MISMATCH,
    REFUSAL_RATE_LIMITED,
    REFUSAL_OVERLOADED,
    REFUSAL_BUDGET_EXCEEDED,
    REFUSAL_CANNOT_METER,
    REFUSAL_LEDGER_UNAVAILABLE,
    REFUSAL_HOST_DENIED,
    REFUSAL_APPROVAL_DENIED,
    REFUSAL_PROVIDER_FETCH_DENIED,
    REFUSAL_GIT_NOT_ALLOWED,
    REFUSAL_TOOL_NOT_ALLOWED,

    /* From here on the policy had allowed the request. */
    REFUSAL_UPSTREAM_UNREACHABLE,
    REFUSAL_UPSTREAM_CERTIFICATE,
    REFUSAL_UPSTREAM_PROTOCOL,
    REFUSAL_RESPONSE_WITHHELD,
    REFUSAL_UPSTREAM_TIMEOUT,
    REFUSAL_COUNT
};

struct refusal {
    enum refusal_code code;
    char message[768];    /* the cause and the fix; never text that could be a secret */
    unsigned retry_after; /* seconds, for REFUSAL_RATE_LIMITED */
};

void refusal_set(struct refusal *refusal, enum refusal_code code, const char *format, ...)
    PRINTF(3, 4);
void refusal_for_flaw(struct refusal *refusal, struct flaw flaw, size_t head_limit);

/* False, for `return refuse(...)`. */
#define refuse(refusal, ...) (refusal_set(refusal, __VA_ARGS__), failed())

const char *refusal_name(enum refusal_code code);
bool refusal_is_denial(enum refusal_code code);

struct own_response {
    struct head head;
    struct field fields[7];
    char proxy_status[128], retry_after[12];
    struct buf body; /* the caller frees it */
};

void refusal_respond(const struct refusal *refusal, struct own_response *out);

/* With another protocol's own body, which it takes. */
void refusal_respond_with(const struct refusal *refusal, unsigned status, const char *type,
                          struct buf *body, struct own_response *out);

/* git shows a body only if it is plain text. */
void refusal_respond_to_git(const struct refusal *refusal, struct own_response *out);

/* The same shape for an answer of our own that refuses nothing. Takes the JSON. */
void own_response_of(unsigned status, struct buf *json, struct own_response *out);

/* As a message on the WebSocket of OpenAI's Responses API. */
void refusal_write_event(const struct refusal *refusal, struct buf *out);

/* gRPC clients show no body, so for them it is all in the head, which points into `body`. */
void refusal_respond_to_grpc(const struct refusal *refusal, struct own_response *out);
