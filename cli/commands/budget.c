#include <stdio.h>

#include "cli/commands/commands.h"
#include "cli/common/daemon.h"
#include "cli/policy/updates.h"
#include "config/values.h"
#include "sandbox-glue/launch/registration.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"
#include "tokens/store/store.h"

/* A stopped sandbox stays stopped, and its next command takes the budget from its flags. */
static bool set_for_sandbox(const char *name, struct sandbox_spec *spec, const char *amount,
                            struct error *error)
{
    AUTO_STRVEC flags = {0};
    for (strv flag = strvec_items(&spec->flags); *flag; flag++)
        if (!bytes_starts(bytes_of(*flag), "--budget="))
            STRVEC_ADD(&flags, *flag);
    if (amount)
        strvec_printf(&flags, "--budget=%s", amount);
    strvec_assign(&spec->flags, strvec_items(&flags));
    string_assign(&spec->budget, amount);
    return sandbox_update(name, spec, error);
}

static bool set_for_minted(const char *name, const char *amount, struct error *error)
{
    AUTO_FD turn = state_await_turn(error);
    AUTO_FD lock = turn < 0 ? -1 : state_lock(error);
    AUTO_TOKEN_STORE *tokens = lock < 0 ? NULL : token_store_load(error);
    struct holder *holder = tokens ? token_store_find(tokens, name) : NULL;
    if (!tokens)
        return false;
    if (!holder_is_minted(holder))
        return fail(error,
                    "%s is neither a sandbox that exists now nor a name from `token mint`. For the "
                    "next run, use --budget; for a key, set its `budget` in egress.yaml",
                    name);

    string_assign(&holder->budget, amount);
    tokens->changed = true;
    if (!token_store_save(tokens, error))
        return false;
    release_fd(&lock);
    return daemon_apply_tokens(error);
}

static bool budget(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    const char *name = arguments->operands.items[0], *typed = arguments->operands.items[1],
               *amount = NULL;
    if (!holder_name_is_valid(bytes_of(name)) || value_shown(name) != name)
        return fail_usage(error, "give a sandbox's name, or one from `token mint`");
    if ((!string_is(typed, "none") && !value_dollars(typed, &amount, error)) ||
        !daemon_need_budgets(error))
        return false;

    AUTO_FD setup = sandbox_lock_setup(name);
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(name);
    if (!(spec->exists ? set_for_sandbox(name, spec, amount, error)
                       : set_for_minted(name, amount, error)))
        return false;
    if (amount)
        printf("%s may now spend %s in all, with what it has spent so far.\n", name,
               money_shown(money_of(amount)).text);
    else
        printf("%s has no budget of its own now.\n", name);
    return true;
}

const struct command budget_command = {
    "budget",
    "NAME USD",
    "Change what a sandbox or a minted name may spend, while it runs; `none` lifts its budget",
    "hermes-egress budget dev 20",
    .least_operands = 2,
    .most_operands = 2,
    .run = budget,
};
