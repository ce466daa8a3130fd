/* A request to an OAuth 2 token endpoint (RFC 6749), for the kinds of credential that are traded
 * for access tokens. */
#pragma once

#include "tokens/sources/sources.h"

struct token_request {
    struct url url;
    struct buf form, authorization; /* the second may be empty */
    millis time_limit;              /* 0 for the default */
    struct buf scope;               /* as configured, for the form */
    bool is_json;                   /* the form is a JSON object instead */
    const char *refresh_token;      /* if the form has one */
};

/* Posts the request and waits for the answer. proxy/loader/http_client.h provides it. */
struct http_client {
    bool (*post)(const struct http_client *http_client, const struct token_request *request,
                 unsigned *status, struct buf *answer, struct error *error);
};

#define AUTO_TOKEN_REQUEST CLEANUP(token_request_free) struct token_request

struct token_request token_request_new(const struct credential *credential);
void token_request_free(struct token_request *request);

/* Adds a field, unless its value is empty. */
void form_add(struct buf *form, const char *name, struct bytes value);

/* Fills in the key's `secret` and `renewal`. If the server replaces a login's refresh token, the
 * new one is kept, as login.h describes. */
MUST_CHECK bool token_request_send(const struct token_request *request,
                                   const struct http_client *http_client, struct key *key,
                                   struct error *error);
