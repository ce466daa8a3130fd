/* What `token mint` and `token revoke` do to the tokens. A running daemon does it, as it has them
 * at hand; without one, the command does. */
#pragma once

#include "tokens/store/store.h"

/* `edits` has the new holder. Fails if its name is taken, though not by these very tokens; and adds
 * the removal of holders that expired long ago. */
MUST_CHECK bool minting_check(const struct token_store *tokens, struct token_store *edits,
                              struct error *error);

/* Adds the edit that ends a holder's tokens. */
MUST_CHECK bool minting_revoke(const struct token_store *tokens, const char *name,
                               struct token_store *edits, struct error *error);
