/* `setup --rotate-tokens`. */
#include <errno.h>
#include <stdio.h>

#include "base/file.h"
#include "cli/common/daemon.h"
#include "cli/output/terminal.h"
#include "cli/setup/setup.h"
#include "config/values.h"
#include "proxy/ipc/control.h"
#include "state/folder.h"
#include "tokens/store/lasting.h"
#include "tokens/store/store.h"

static bool rotate_store(millis grace, size_t *count, struct strvec *minted, struct error *error)
{
    AUTO_FD lock = state_lock(error);
    AUTO_TOKEN_STORE *store = lock < 0 ? NULL : token_store_load(error);
    if (!store)
        return false;
    lasting_tokens_forget_all();
    *count = token_store_rotate(store, grace);
    LIST_EACH (struct holder, holder, &store->holders, node)
        if (holder_is_minted(holder) && !holder_has_expired(holder))
            STRVEC_ADD(minted, holder->name);
    return token_store_save(store, error);
}

bool setup_rotate_tokens(bool asks, const char *grace_text, struct error *error)
{
    millis grace = 0;
    if (grace_text && !value_duration(grace_text, &grace, error))
        return fail_in(error, "--grace");
    if (!file_exists(state_path(STATE_TOKENS)))
        return fail(error, "there are no tokens yet; run `hermes-egress setup`");

    bool agreed = true;
    AUTO_STRING *question =
        string_format("Replace every token? Whatever holds an old one gets 401 %s%s.",
                      grace ? "after " : "from then on", grace ? grace_text : "");
    if (asks && !ask_yes_no(question, false, &agreed, error))
        return false;
    if (!agreed) {
        puts("Nothing was changed.");
        return true;
    }

    size_t count;
    AUTO_STRVEC minted = {0};
    AUTO_FD turn = state_await_turn(error);
    if (turn < 0 || !rotate_store(grace, &count, &minted, error) || !daemon_apply_tokens(error))
        return false;

    printf("Rotated %zu token%s. Clients of the shared listener need `hermes-egress env` again.\n",
           count, count == 1 ? "" : "s");
    if (grace)
        printf("The old ones work for another %s.\n", grace_text);
    for (strv name = strvec_items(&minted); *name; name++)
        printf("Whatever holds the tokens of %s needs `hermes-egress token env %s`.\n", *name,
               *name);
    daemon_name_sandboxes(
        "The processes in these running sandboxes hold old tokens; start their commands again:");
    return true;
}
