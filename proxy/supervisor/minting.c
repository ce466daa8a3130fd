#include "proxy/supervisor/minting.h"

#include <stdlib.h>

#include "proxy/supervisor/state_change.h"
#include "tokens/store/minting.h"

static bool mint(struct state_change *change, struct error *error)
{
    return minting_check(change->tokens, &change->edits, error);
}

bool minting_start_mint(struct bytes edits, struct waiter *waiter, struct error *error)
{
    static const struct state_change_kind kind = {.work = mint};
    struct state_change *change = NEW(struct state_change);
    change->kind = &kind;
    if (token_edits_parse(edits, &change->edits) && change->edits.holders.count == 1) {
        state_change_start(change, waiter);
        return true;
    }
    token_store_clear(&change->edits);
    free(change);
    return fail(error, "the running daemon is another release; run `hermes-egress restart`");
}

static bool revoke_tokens(struct state_change *change, struct error *error)
{
    return minting_revoke(change->tokens, change->name, &change->edits, error);
}

void minting_start_revoke(struct bytes name, struct waiter *waiter)
{
    static const struct state_change_kind kind = {revoke_tokens, .failure = "a revocation",
                                                  .takes_away = true};
    struct state_change *change = NEW(struct state_change);
    change->kind = &kind;
    change->name = bytes_copy(name);
    state_change_start(change, waiter);
}
