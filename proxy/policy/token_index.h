/* The tokens that a worker honours. They change one holder at a time, apart from rules and keys.
 *
 * A worker of the shared listener may know half a million, so it keeps only a digest of each. The
 * digest is keyed afresh in each process, so the time of a look-up tells nothing of any token. */
#pragma once

#include "base/arena.h"
#include "base/clock.h"
#include "base/list.h"
#include "base/strvec.h"
#include "base/table.h"

/* Whom `token mint` made some of the shared listener's tokens for. */
struct minted_holder {
    const char *name;
    strv credentials;
    bool has_budget;
};

struct token_digest {
    uint64_t low, high;
};

struct token_digest token_digest(struct bytes token);

/* What one token is good for. */
struct token_entry {
    struct token_digest digest;
    const char *credential;
    const struct minted_holder
        *minted_holder;       /* NULL if it is the sandbox's own, or a shared one */
    millis expires;           /* by the wall clock; 0 for never */
    struct token_entry *next; /* in its bucket */
};

/* A zeroed one is empty. It must not be copied or moved. */
struct token_index {
    struct token_entry **buckets; /* a `struct table` would double the memory */
    size_t bucket_count, count;
    struct table holders; /* by name */
    struct list present, replaced;
    size_t expiring; /* how many entries have an end */

    struct table credentials; /* so that each name is kept once */
    struct arena arena;
};

/* One holder's tokens, of which the index makes a copy. */
struct holder_tokens {
    const char *name;
    strv minted_for; /* a minted holder's credentials; NULL for any other */
    const struct token_entry *token_entries;
    size_t count;
    bool has_budget;
};

/* These take the place of the tokens that the holder had, whose entries are no longer found. Those
 * stay readable until token_index_release_replaced(). */
void token_index_put(struct token_index *index, const struct holder_tokens *tokens);
void token_index_release_replaced(struct token_index *index);

/* NULL if the token is unknown. One that has expired is found. */
const struct token_entry *token_index_get(const struct token_index *index,
                                          struct token_digest digest);

void token_index_free(struct token_index *index);
