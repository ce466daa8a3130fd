#include "proxy/supervisor/minting.h"

#include <stdlib.h>

#include "base/file.h"
#include "state/sandbox_folder.h"
#include "proxy/supervisor/state_change.h"
#include "tokens/kinds/stand_in.h"

/* A job that mints under a new name each time would otherwise fill the file. */
static void forget_long_expired(const struct token_store *tokens, struct token_store *edits)
{
    millis long_ago = clock_wall() - DAYS(1);
    LIST_EACH (struct holder, holder, &tokens->holders, node)
        if (holder->expires && holder->expires < long_ago && holder_is_minted(holder) &&
            !token_store_find(edits, holder->name)) {
            stand_ins_remove(holder->name);
            token_edits_remove(edits, holder->name);
        }
}

bool minting_check(const struct token_store *tokens, struct token_store *edits, struct error *error)
{
    const struct holder *holder = OWNER(edits->holders.first, struct holder, node);
    const char *name = holder->name;
    const struct holder *present = token_store_find(tokens, name);
    AUTO_STRING *folder = sandbox_path(name, NULL);
    if (string_is(name, SHARED_HOLDER) || bytes_starts(bytes_of(name), "run-") ||
        file_exists(folder) || (present && present->backend))
        return fail_usage(
            error, "%s is the name of a sandbox or of the shared listener; choose another", name);
    if (present && !holder_has_expired(present) && !holder_equal(present, holder))
        return fail(error,
                    "%s has tokens already; choose another name, or run `hermes-egress token "
                    "revoke %s` first",
                    name, name);
    forget_long_expired(tokens, edits);
    return true;
}

bool minting_revoke(const struct token_store *tokens, const char *name, struct token_store *edits,
                    struct error *error)
{
    const struct holder *holder = token_store_find(tokens, name);
    if (!holder)
        return fail(error, "there are no tokens named %s; see `hermes-egress token ls`", name);

    /* The others go on existing, so they get new tokens that nothing holds yet. */
    if (holder_is_minted(holder))
        token_edits_remove(edits, name);
    else
        holder_rotate(token_store_add_copy(edits, holder), 0);
    stand_ins_remove(name);
    return true;
}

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
