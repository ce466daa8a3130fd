/* Trades a client's secret or a Google account for an access token. */
#pragma once

#include "tokens/sources/sources.h"

struct token_request {
    struct url url;
    struct buf form, authorization; /* the second may be empty */
    millis time_limit;              /* 0 for the default */
};

/* How a request reaches its endpoint, which this folder does not know. */
struct http_client {
    bool (*post)(const struct http_client *http_client, const struct token_request *request,
                 unsigned *status, struct buf *answer, struct error *error);
};

/* Fills in `signing` and `project`, from an account's JSON or from the path of a file with it. */
MUST_CHECK bool google_read_account(const struct config *config, struct bytes text, struct key *key,
                                    struct error *error);

/* The parts of `signing` that no response may show, as new secrets. Either may be NULL. */
enum { MOST_MINTING_SECRETS = 2 };
void oauth_list_secrets(const struct credential *credential, const struct key *key,
                        struct secret *out[MOST_MINTING_SECRETS]);

/* Fills in `secret` and `renewal`, from `signing`. If the server replaces a login's refresh token,
 * the new one is kept, as login.h describes. */
MUST_CHECK bool oauth_mint(const struct credential *credential,
                           const struct http_client *http_client, struct key *key,
                           struct error *error);
