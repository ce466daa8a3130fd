#include "tokens/store/minting.h"

#include "base/file.h"
#include "state/sandbox_folder.h"
#include "tokens/kinds/kind.h"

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
