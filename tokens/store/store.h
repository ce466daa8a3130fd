/* Who holds which tokens. Whoever changes that loads, changes and saves it under the state's lock.
 */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "tokens/store/keyring.h"

/* The holder of the shared listener's tokens. No sandbox can have this name. */
#define SHARED_HOLDER "shared"

struct issued_token {
    struct node node;
    char *credential, *token;
    millis retires; /* by the wall clock, for one that has been replaced; otherwise 0 */
};

/* The shared listener, a sandbox, or whoever `token mint` named. */
struct holder {
    struct node node;
    char *name;
    char *backend; /* a sandbox's */
    bool is_limited;
    struct strvec only; /* its credentials, if it is limited */
    millis expires;     /* by the wall clock; 0 for never */
    char *budget;       /* a minted one's, in dollars; or NULL */
    millis created;     /* a minted one's spend is counted from then */
    struct list tokens;
    bool is_removed; /* only in a set of edits */
};

/* What is known of the files that a store was read from, or last written to. */
struct token_files {
    uint64_t stamp;
    char journal_id[33]; /* empty if tokens.json names no journal */
    size_t whole_size, journal_size;
};

/* A zeroed store is empty. It must not be copied or moved.
 *
 * A set of edits is a store too. Each of its holders is to replace the one of that name. */
struct token_store {
    struct list holders;
    struct table by_name;
    bool changed;
    struct token_files files;
};

void token_store_clear(struct token_store *store);
void token_store_free(struct token_store *store);
void token_store_release(struct token_store **store);

#define AUTO_TOKEN_STORE CLEANUP(token_store_release) struct token_store
#define AUTO_TOKEN_EDITS CLEANUP(token_store_clear) struct token_store

struct holder *token_store_find(const struct token_store *store, const char *name);

/* Each takes the place of any holder of that name. */
struct holder *token_store_add(struct token_store *store, const char *name, const char *backend);
struct holder *token_store_add_copy(struct token_store *store, const struct holder *holder);
void token_edits_remove(struct token_store *edits, const char *name);

void token_store_apply(struct token_store *store, const struct token_store *edits);

/* Adds the name of each holder that is not the same in both. */
void token_store_compare(const struct token_store *a, const struct token_store *b,
                         struct strvec *differing);

/* Mints a token wherever a holder lacks one for a credential that has a key, and drops the tokens
 * of credentials that are gone. The first also makes sure of the shared listener's holder. */
void token_store_reconcile(struct token_store *store, const struct config *config,
                           const struct keyring *keyring);
bool holder_reconcile(struct holder *holder, const struct config *config,
                      const struct keyring *keyring); /* says whether it changed */

/* All that reconciling depends on, as a text. While that stays the same, it has nothing to do. */
char *token_store_basis(const struct config *config, const struct keyring *keyring);

/* Replaces every token, and returns how many there are. The old ones work for `grace`. */
size_t token_store_rotate(struct token_store *store, millis grace);
size_t holder_rotate(struct holder *holder, millis grace);

/* Takes the token. */
struct issued_token *holder_issue(struct holder *holder, const char *credential, char *token);

/* Issues a token with the look of `model`, which may be NULL. */
void holder_mint(struct holder *holder, const struct credential *credential, const char *model);

/* Gives it these credentials (NULL for the config's choice), and tokens that end then. Those that
 * it has last no longer than they would have. */
void holder_scope(struct holder *holder, strv only, millis expires);

/* The present one. NULL if `holder` is NULL or has none. */
const char *holder_token(const struct holder *holder, const char *credential);

bool holder_equal(const struct holder *a, const struct holder *b); /* NULL equals nothing */
bool holder_is_minted(const struct holder *holder);
bool holder_has_expired(const struct holder *holder);
bool holder_may_use(const struct holder *holder, const struct config *config,
                    const struct credential *credential);

/* When a token stops working; 0 for never. */
millis holder_token_end(const struct holder *holder, const struct issued_token *issued);

/* The files, in store_file.c. */

struct token_store *token_store_load(struct error *error);

/* A number that changes when either file does; 0 if there is no tokens.json. */
uint64_t token_files_stamp(void);

/* Writes tokens.json anew, unless nothing has changed. */
MUST_CHECK bool token_store_save(struct token_store *store, struct error *error);

/* These save the store as it would be after the edits, without changing it, and bring `files` up to
 * date. The second uses the journal where that is cheaper. */
MUST_CHECK bool token_store_save_whole(const struct token_store *store,
                                       const struct token_store *edits, struct token_files *files,
                                       struct error *error);
MUST_CHECK bool token_store_save_edits(const struct token_store *store,
                                       const struct token_store *edits, struct token_files *files,
                                       struct error *error);

/* A set of edits as a line of JSON, and back. */
void token_edits_print(const struct token_store *edits, struct buf *out);
MUST_CHECK bool token_edits_parse(struct bytes line, struct token_store *edits);
