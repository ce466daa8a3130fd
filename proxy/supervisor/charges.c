#include "proxy/supervisor/charges.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/path_set.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/notices.h"
#include "state/sandbox_folder.h"

enum { WARNING_PERCENT = 80, MOST_UNWRITTEN = 10000 };

struct charge {
    struct ledger_task task;
    void (*settled)(void);
    char *key; /* while it is being summed up */
};

static struct list summing;
static struct table by_key;

static struct path_set removed;
static millis removed_until;

static bool was_just_removed(struct bytes name)
{
    if (clock_steady() >= removed_until)
        path_set_free(&removed);
    return path_set_has(&removed, name);
}

void holder_note_removal(const char *name)
{
    if (!was_just_removed(bytes_of(name)))
        path_set_add(&removed, bytes_of(name));
    removed_until = clock_steady() + MINUTES(1);
}

char *holder_for(const struct worker_slot *slot, struct bytes minted_holder)
{
    if (slot->spec || !holder_name_is_valid(minted_holder))
        return string_copy(slot->holder);
    char *name = bytes_copy(minted_holder);
    const struct holder *holder = token_store_find(supervisor.tokens, name);
    if (holder ? holder_is_minted(holder) : was_just_removed(minted_holder))
        return name;
    release_string(&name);
    return string_copy(slot->holder);
}

void claim_set_limits(struct ledger_claim *claim, const struct worker_slot *slot)
{
    const struct config *config = supervisor.snapshot->config;
    const struct holder *holder = token_store_find(supervisor.tokens, claim->entry.holder);
    const struct credential *credential =
        config_credential(config, bytes_of(claim->entry.credential));
    struct periodic_budget periodic = credential ? credential->budget : (struct periodic_budget){0};
    claim->limits[ACCOUNT_HOLDER] = money_of(!slot->spec          ? (holder ? holder->budget : NULL)
                                             : slot->spec->budget ? slot->spec->budget
                                                                  : config->sandbox.budget);
    claim->limits[ACCOUNT_DAY] = periodic.period == BUDGET_DAILY ? periodic.amount : NO_LIMIT;
    claim->limits[ACCOUNT_MONTH] = periodic.period == BUDGET_MONTHLY ? periodic.amount : NO_LIMIT;
}

void claim_begin(struct ledger_claim *claim, const struct worker_slot *slot, const char *holder,
                 const char *credential)
{
    const struct holder *found = token_store_find(supervisor.tokens, holder);
    struct ledger_entry *entry = &claim->entry;
    *claim = (struct ledger_claim){.entry.time = clock_wall()};
    entry->holder_created = slot->spec ? slot->spec->created : found ? found->created : 0;
    snprintf(entry->holder, sizeof entry->holder, "%s", holder);
    snprintf(entry->credential, sizeof entry->credential, "%s", credential);
    claim_set_limits(claim, slot);
}

void claim_set_cost(struct ledger_claim *claim, const struct cost *cost)
{
    struct ledger_entry *entry = &claim->entry;
    entry->model = cost->model;
    entry->requests = *cost->model.text != '\0';
    entry->input_tokens = cost->input_tokens;
    entry->output_tokens = cost->output_tokens;
    entry->cost = cost->amount;
    entry->is_estimated = cost->is_estimated;
}

void claim_describe_budget(const struct ledger_claim *claim, enum account account, struct buf *out)
{
    const struct ledger_entry *entry = &claim->entry;
    const struct credential *credential =
        config_credential(supervisor.snapshot->config, bytes_of(entry->credential));
    money limit = claim->limits[account];
    buf_printf(out, "%s has spent %s of its budget of %s%s. To raise it, ",
               account == ACCOUNT_HOLDER ? entry->holder : entry->credential,
               money_shown(claim->spent[account]).text, money_shown(limit).text,
               account == ACCOUNT_DAY     ? " a day"
               : account == ACCOUNT_MONTH ? " a month"
                                          : "");
    if (account == ACCOUNT_HOLDER)
        buf_printf(out, "run outside the sandbox: hermes-egress budget %s %" PRId64, entry->holder,
                   (claim->spent[account] + limit) / DOLLARS(1) + 1);
    else
        buf_printf(out, "edit its `budget` (egress.yaml, line %u) and run: hermes-egress reload",
                   credential ? credential->line : 0);
}

static void warn_if_near_end(const struct ledger_claim *claim)
{
    for (enum account i = 0; i < ACCOUNT_COUNT; i++) {
        money mark = claim->limits[i] / 100 * WARNING_PERCENT;
        AUTO_BUF text = {0};
        if (claim->limits[i] == NO_LIMIT || claim->spent[i] < mark ||
            claim->spent[i] - claim->charged >= mark)
            continue;
        claim_describe_budget(claim, i, &text);
        log_line("%s", buf_string(&text));
        notice_leave(claim->entry.holder, buf_string(&text));
    }
}

static void on_written(struct ledger_task *task, const struct error *error)
{
    struct charge *charge = OWNER(task, struct charge, task);
    if (!error)
        warn_if_near_end(&task->claim);
    if (charge->settled)
        charge->settled();
    free(charge);
}

static struct charge *charge_new(const struct ledger_claim *claim, void (*settled)(void))
{
    struct charge *charge = NEW(struct charge);
    charge->task = (struct ledger_task){.run = ledger_charge, *claim, on_written, true};
    charge->task.claim.rate_count = 0;
    charge->settled = settled;
    return charge;
}

void charges_add(const struct ledger_claim *claim, void (*settled)(void))
{
    const struct ledger_entry *entry = &claim->entry;
    if (*claim->reservation) {
        ledger_queue_add(&charge_new(claim, settled)->task);
        return;
    }

    AUTO_STRING *key = string_format(
        "%" PRId64 " %" PRId64 " %d %s %s %s", entry->time / MINUTES(1), entry->holder_created,
        entry->is_estimated, entry->holder, entry->credential, entry->model.text);
    struct charge *charge = table_get(&by_key, bytes_of(key));
    if (charge) {
        struct ledger_entry *sum = &charge->task.claim.entry;
        sum->requests += entry->requests;
        sum->input_tokens += entry->input_tokens;
        sum->output_tokens += entry->output_tokens;
        sum->cost = money_add(sum->cost, entry->cost);
    } else if (summing.count + ledger_queue_backlog() < MOST_UNWRITTEN) {
        charge = charge_new(claim, NULL);
        charge->key = string_copy(key);
        table_add(&by_key, bytes_of(charge->key), charge);
        list_append(&summing, &charge->task.node);
    }
}

void charges_flush(void)
{
    table_free(&by_key);
    for (struct charge *charge; (charge = LIST_ITEM(summing.first, struct charge, task.node));) {
        release_string(&charge->key);
        ledger_queue_add(&charge->task);
    }
}

struct reading {
    struct ledger_task task;
    struct list waiters;
    money *out;
};

static void on_read(struct ledger_task *task, const struct error *error)
{
    struct reading *reading = OWNER(task, struct reading, task);
    if (reading->waiters.count)
        *reading->out = task->claim.spent[ACCOUNT_HOLDER];
    waiters_tell(&reading->waiters, error);
    free(reading);
}

void charges_read_spent(const char *holder, millis created, money *out, struct waiter *waiter)
{
    struct reading *reading = NEW(struct reading);
    struct ledger_entry *entry = &reading->task.claim.entry;
    reading->task = (struct ledger_task){.run = ledger_read_accounts, .done = on_read};
    reading->out = out;
    entry->holder_created = created;
    snprintf(entry->holder, sizeof entry->holder, "%s", holder);
    waiters_add(&reading->waiters, waiter);
    charges_flush();
    ledger_queue_add(&reading->task);
}
