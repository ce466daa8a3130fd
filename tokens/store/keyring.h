/* The keys of a config, fetched from their sources. Fetching blocks, and any thread may do it. */
#pragma once

#include "tokens/kinds/kind.h"

/* One key for each credential, in the config's order. One more follows: the parent proxy's. */
struct keyring {
    struct key *keys;
    size_t count;
};

#define AUTO_KEYRING CLEANUP(keyring_free) struct keyring

static inline const struct key *keyring_proxy_auth(const struct keyring *keyring)
{
    return &keyring->keys[keyring->count];
}

const struct source *keyring_source(const struct config *config, size_t index);

/* Whether fetching that key runs a program or asks a service. */
bool keyring_is_slow(const struct config *config, size_t index);

void keyring_prepare(struct keyring *keyring, const struct config *config);

/* Fills in one empty key; a source that fails leaves it without a secret. An access token in
 * `earlier` is used again while it is good. Without an HTTP client, none is minted. */
void keyring_fetch(struct keyring *keyring, size_t index, struct sources *sources,
                   const struct keyring *earlier, const struct http_client *http_client);

/* For the end of a round of fetches: one source's complaint may quote a key that came after it. */
void keyring_mask_messages(struct keyring *keyring);

/* Takes over a slow key from `earlier` if its settings are the same, and says whether it did. */
bool keyring_reuse(struct keyring *keyring, size_t index, const struct config *config,
                   const struct keyring *earlier);

/* Fetches all that needs no minting. */
MUST_CHECK bool keyring_load(struct keyring *keyring, const struct config *config,
                             const struct variables *shell, struct error *error);

/* Fails, by name, on a credential that has no key and is not optional. */
MUST_CHECK bool keyring_check(const struct keyring *keyring, const struct config *config,
                              struct error *error);

void keyring_copy(struct keyring *copy, const struct keyring *keyring);
void keyring_free(struct keyring *keyring);
