/* What differs between the kinds of credential. Each kind is one file here and one row in kind.c;
 * its `enum key_kind` is in config/catalogue.h, and config/kinds.c reads its settings. */
#pragma once

#include "tokens/kinds/token_request.h"

/* Where a client's stand-in files go. */
struct stand_in_place {
    const char *folder;  /* where a file is written */
    const char *seen_as; /* that folder, as the client sees it */
};

enum { MOST_MINTING_SECRETS = 2 };

/* All but `read` are optional. */
struct credential_ops {
    /* Obtaining: fills in `key` from the text of its source. */
    bool (*read)(const struct config *config, const struct credential *credential,
                 const struct fetched *fetched, struct key *key, struct error *error);
    bool names_file; /* its variable may hold the path of the key's file, which is no secret */

    /* Renewing: trades `signing` for an access token, which goes into `secret`, and sets `renewal`.
     */
    bool (*mint)(const struct credential *credential, const struct http_client *http_client,
                 struct key *key, struct error *error);

    /* The parts of `signing` that nothing may show, as new secrets. `out` starts as NULLs. */
    void (*list_minting_secrets)(const struct key *key, struct secret *out[MOST_MINTING_SECRETS]);

    /* Standing in: completes a client's list of VARIABLE=token, where its SDK would not take a
     * token alone. `project` may be NULL. */
    bool (*add_stand_in)(struct strvec *variables, const char *project, struct stand_in_place place,
                         struct error *error);

    /* Applying: `secret` takes the token's place in a request. With this set, the request is also
     * signed again with `signing`; the client signs with this text instead. */
    const char *stand_in_secret;

    /* The proxy answers a client's request to its nth token endpoint itself. NULL after the last.
     */
    const struct url *(*token_endpoint)(const struct credential *credential, size_t n);
    bool takes_assertions; /* such a request may hold a JWT, whose claims are checked */
};

const struct credential_ops *credential_ops(enum key_kind kind);

/* Whether its key is a text that is sent as it is. */
static inline bool key_kind_is_static(enum key_kind kind)
{
    return !credential_ops(kind)->mint && !credential_ops(kind)->stand_in_secret;
}

/* As `list_minting_secrets`, for any credential and key. */
void credential_list_minting_secrets(const struct credential *credential, const struct key *key,
                                     struct secret *out[MOST_MINTING_SECRETS]);

/* Has every kind complete a client's variables; and removes the files that one was given. */
MUST_CHECK bool stand_ins_complete(struct strvec *variables, const char *project,
                                   struct stand_in_place place, struct error *error);
void stand_ins_remove(const char *holder);

extern const struct credential_ops static_key_ops, aws_ops, google_ops, oauth_client_ops, codex_ops;
