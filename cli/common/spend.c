#include "cli/common/spend.h"

#include <stdio.h>
#include <unistd.h>

#include "proxy/ipc/control.h"
#include "state/daemon_lock.h"
#include "state/sandbox_folder.h"
#include "state/sandbox_spec.h"
#include "tokens/store/store.h"

bool spend_of_holder(const char *name, millis created, money *out, struct error *error)
{
    AUTO_BUF request = {0};
    AUTO_BUF reply = {0};
    wire_put_text(&request, name);
    wire_put_number(&request, (uint64_t)created);
    if (!control_call(CONTROL_SPENT, &request, &reply, error))
        return false;
    *out = (money)wire_number(&(struct wire){buf_view(&reply), false}, INT64_MAX);
    return true;
}

/* Without a daemon, nobody else would charge what a crash has left open. */
bool spend_open(struct ledger *ledger, bool catches_up, struct error *error)
{
    AUTO_VARIABLES shell = {0};
    money ignored;
    bool is_current =
        !catches_up || (daemon_lock_holder() && spend_of_holder("", 0, &ignored, error));
    variables_add_environment(&shell, (strv)environ);
    return (ledger->settings = snapshot_load_for_ledger(&shell, error)) &&
           (is_current || !ledger_may_exist(ledger->settings->config) ||
            ledger_maintain(ledger, error));
}

void spend_close(struct ledger *ledger)
{
    ledger_close(ledger);
    snapshot_free((struct snapshot *)ledger->settings);
}

struct budget {
    const char *name;
    enum account account;
    millis created;
    money amount;
};

static bool describe(struct ledger *ledger, struct budget budget, cJSON *list, struct error *error)
{
    static const char *const periods[ACCOUNT_COUNT] = {NULL, "day", "month"};
    struct ledger_claim claim = {.entry = {clock_wall(), .holder_created = budget.created}};
    if (budget.amount == NO_LIMIT)
        return true;
    snprintf(claim.entry.holder, sizeof claim.entry.holder, "%s", budget.name);
    snprintf(claim.entry.credential, sizeof claim.entry.credential, "%s", budget.name);
    if (!ledger_read_accounts(ledger, &claim, error))
        return false;

    cJSON *entry = json_append_object(list);
    json_add_text(entry, "name", budget.name);
    json_add_text(entry, "period", periods[budget.account]);
    json_add_money(entry, "budget", budget.amount);
    json_add_money(entry, "usd", claim.spent[budget.account]);
    return true;
}

static struct budget budget_of(const struct holder *holder, const struct config *config)
{
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(holder->backend ? holder->name : NULL);
    const char *amount = !holder->backend ? holder->budget
                         : spec->budget   ? spec->budget
                                          : config->sandbox.budget;
    return (struct budget){holder->name, ACCOUNT_HOLDER,
                           holder->backend ? spec->created : holder->created,
                           holder_has_expired(holder) ? NO_LIMIT : money_of(amount)};
}

bool spend_describe_budgets(struct ledger *ledger, cJSON *json, struct error *error)
{
    const struct config *config = ledger->settings->config;
    cJSON *list = must(cJSON_AddArrayToObject(json, "budgets"));
    for (size_t i = 0; i < config->credentials.count; i++) {
        const struct credential *credential = &config->credentials.items[i];
        struct budget budget = {
            credential->name,
            credential->budget.period == BUDGET_DAILY ? ACCOUNT_DAY : ACCOUNT_MONTH,
            .amount = credential->budget.period ? credential->budget.amount : NO_LIMIT};
        if (!describe(ledger, budget, list, error))
            return false;
    }

    AUTO_TOKEN_STORE *tokens = token_store_load(error);
    if (!tokens)
        return false;
    LIST_EACH (struct holder, holder, &tokens->holders, node)
        if (!describe(ledger, budget_of(holder, config), list, error))
            return false;
    return true;
}

void spend_print_budgets(const cJSON *json)
{
    if (json_first(json_get(json, "budgets")))
        puts("\nBudgets:");
    JSON_EACH (entry, json_get(json, "budgets")) {
        const char *period = json_text(entry, "period");
        printf("  %-24s %s of %s%s%s\n", json_text(entry, "name"),
               money_shown(json_money(entry, "usd")).text,
               money_shown(json_money(entry, "budget")).text, period ? " a " : "",
               period ? period : "");
    }
}
