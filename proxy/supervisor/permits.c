#include "proxy/supervisor/permits.h"

#include <stdio.h>
#include <stdlib.h>

#include "proxy/ipc/messages.h"
#include "proxy/supervisor/charges.h"
#include "proxy/supervisor/context.h"
#include "state/folder.h"

/* Another replica may end the reservation that a request waits for. */
enum { POLL_INTERVAL = 50, MOST_OF_A_WORKER = 100000 };

struct open_permit {
    struct ledger_task task;
    enum { ASKING, WAITING, GRANTED } state;
    uint64_t id;
    struct worker *worker; /* NULL once nobody wants it any more */
    struct node of_worker, in_line;
    struct line *line; /* or NULL */
};

/* The requests of one holder and credential that wait for room in a budget. Only the first asks. */
struct line {
    struct node node;
    char *key;
    struct list permits;
};

static struct {
    struct list lines;
    struct table lines_by_key;
    struct timer poll;
    size_t reservations;
    unsigned ticks;
    struct ledger_task maintenance;
    bool is_maintaining;
} permits;

static struct bytes id_of(const struct open_permit *permit)
{
    return bytes_at(&permit->id, sizeof permit->id);
}

void permits_send_answer(struct worker *worker, uint64_t id, const struct refusal *refusal)
{
    struct buf body = {0};
    wire_put_number(&body, id);
    refusal_pack(refusal, &body);
    channel_send(worker->channel, TO_WORKER_PERMIT, &body, NULL);
}

static void disown(struct open_permit *permit)
{
    if (permit->worker)
        table_remove(&permit->worker->permits_by_id, id_of(permit));
    list_remove(&permit->of_worker);
    permit->worker = NULL;
}

static void ask(struct open_permit *permit)
{
    permit->state = ASKING;
    permit->task.claim.entry.time = clock_wall();
    if (*permit->task.claim.reservation)
        claim_set_limits(&permit->task.claim, permit->worker->slot);
    ledger_queue_add(&permit->task);
}

static void advance(struct line *line)
{
    struct open_permit *first = LIST_ITEM(line->permits.first, struct open_permit, in_line);
    if (first && first->state == WAITING && first->worker->channel)
        ask(first);
    if (first)
        return;
    table_remove(&permits.lines_by_key, bytes_of(line->key));
    list_remove(&line->node);
    free(line->key);
    free(line);
}

static void advance_all(void)
{
    LIST_EACH (struct line, line, &permits.lines, node)
        advance(line);
}

static void on_poll(UNUSED void *owner)
{
    advance_all();
}

/* Without `makes_one`, only if there is a line already. */
static bool join_line(struct open_permit *permit, bool makes_one)
{
    const struct ledger_entry *entry = &permit->task.claim.entry;
    AUTO_STRING *key = string_format("%s %s", entry->holder, entry->credential);
    struct line *line = table_get(&permits.lines_by_key, bytes_of(key));
    if (!line && !makes_one)
        return false;
    if (!line) {
        line = NEW(struct line);
        line->key = string_copy(key);
        table_add(&permits.lines_by_key, bytes_of(line->key), line);
        list_append(&permits.lines, &line->node);
    }
    if (!permit->line)
        list_append(&line->permits, &permit->in_line);
    permit->line = line;
    permit->state = WAITING;
    if (!timer_is_set(&permits.poll))
        timer_set(&permits.poll, POLL_INTERVAL);
    return true;
}

static void leave_line(struct open_permit *permit)
{
    struct line *line = permit->line;
    list_remove(&permit->in_line);
    permit->line = NULL;
    if (line)
        advance(line);
}

static void drop(struct open_permit *permit)
{
    disown(permit);
    leave_line(permit);
    permits.reservations -= *permit->task.claim.reservation != '\0';
    free(permit->task.claim.rates);
    free(permit);
}

static void settle(struct open_permit *permit, const struct cost *cost)
{
    struct ledger_claim *claim = &permit->task.claim;
    if (permit->worker)
        claim_set_limits(claim, permit->worker->slot);
    if (cost)
        claim_set_cost(claim, cost);
    if (*claim->reservation)
        charges_add(claim, advance_all);
    drop(permit);
}

static void explain(const struct ledger_claim *claim, const struct error *error,
                    struct refusal *out)
{
    AUTO_BUF text = {0};
    if (error) {
        refusal_set(
            out, REFUSAL_LEDGER_UNAVAILABLE,
            "This request is under a budget or a rate, and the ledger that counts it cannot "
            "be used. Try again, or see outside the sandbox: hermes-egress status");
    } else if (claim->outcome == CLAIM_OVER_BUDGET) {
        claim_describe_budget(claim, (enum account)claim->cause, &text);
        refusal_set(out, REFUSAL_BUDGET_EXCEEDED, "%s", buf_string(&text));
    } else {
        const struct ledger_rate *rate = &claim->rates[claim->cause];
        const char *name = strchr(rate->key, ' ') + 1;
        const struct credential *credential =
            config_credential(supervisor.snapshot->config, bytes_of(name));
        unsigned seconds = (unsigned)((clock_sooner(claim->wait, rate->rate.window) + 999) / 1000);
        refusal_set(out, REFUSAL_RATE_LIMITED,
                    "%s has reached its rate. Try again in %u s, or raise its `rate` (egress.yaml, "
                    "line %u) and run: hermes-egress reload",
                    name, seconds, credential ? credential->line : 0);
        out->retry_after = seconds;
    }
}

/* A ledger that has failed may have made the reservation all the same, so that is ended too. */
static void on_asked(struct ledger_task *task, const struct error *error)
{
    struct open_permit *permit = OWNER(task, struct open_permit, task);
    bool is_admitted = !error && task->claim.outcome == CLAIM_ADMITTED;
    struct refusal refusal;
    if (permit->worker && !error && task->claim.outcome == CLAIM_WAITS) {
        join_line(permit, true);
        return;
    }

    if (permit->worker && !is_admitted)
        explain(&task->claim, error, &refusal);
    if (permit->worker)
        permits_send_answer(permit->worker, permit->id, is_admitted ? NULL : &refusal);
    if (permit->worker && is_admitted && *task->claim.reservation) {
        permit->state = GRANTED;
        leave_line(permit);
    } else if (is_admitted || (error && task->claim.was_tried)) {
        settle(permit, &(struct cost){0});
    } else {
        drop(permit);
    }
}

static void add_rate(struct ledger_claim *claim, const char *holder,
                     const struct credential *credential)
{
    struct ledger_rate rate = {.rate = credential->rate};
    snprintf(rate.key, sizeof rate.key, "%s %s", holder, credential->name);
    for (size_t i = 0; i < claim->rate_count; i++)
        if (string_is(claim->rates[i].key, rate.key))
            return;
    claim->rates = reallocate(claim->rates, claim->rate_count + 1, sizeof rate);
    claim->rates[claim->rate_count++] = rate;
}

/* A request counts against the rates of all of its credentials, and the first one pays. */
static void read_tokens(struct wire *in, const struct worker_slot *slot, bool counts_for_rates,
                        struct ledger_claim *claim)
{
    for (size_t i = 0; i < MOST_RATES && (i == 0 || wire_more(in)); i++) {
        AUTO_STRING *holder = holder_for(slot, wire_bytes(in));
        const struct credential *credential =
            config_credential(supervisor.snapshot->config, wire_bytes(in));
        if (i == 0)
            claim_begin(claim, slot, holder, credential ? credential->name : "unknown");
        if (counts_for_rates && credential && credential->rate.count &&
            token_store_find(supervisor.tokens, holder))
            add_rate(claim, holder, credential);
    }
}

static bool refuse_in_replica(struct open_permit *permit)
{
    struct refusal refusal;
    if (!state_is_read_only() || supervisor.snapshot->config->ledger.url)
        return false;
    refusal_set(
        &refusal, REFUSAL_LEDGER_UNAVAILABLE,
        "This request is under a budget, which replicas can keep only in a ledger that they "
        "share. Set `ledger: redis://HOST` in egress.yaml.");
    permits_send_answer(permit->worker, permit->id, &refusal);
    drop(permit);
    return true;
}

bool permits_serve(struct worker *worker, struct wire *in)
{
    struct open_permit *permit = NEW(struct open_permit);
    struct ledger_claim *claim = &permit->task.claim;
    struct cost worst = {0};
    permit->id = wire_number(in, UINT64_MAX);
    bool counts_for_rates = wire_flag(in), reserves = wire_flag(in);
    if (reserves)
        cost_unpack(in, &worst);
    read_tokens(in, worker->slot, counts_for_rates, claim);
    if (!wire_done(in) || worker->permits.count == MOST_OF_A_WORKER ||
        table_get(&worker->permits_by_id, id_of(permit))) {
        drop(permit);
        return false;
    }

    permit->task.run = ledger_admit;
    permit->task.done = on_asked;
    permit->worker = worker;
    table_add(&worker->permits_by_id, id_of(permit), permit);
    list_append(&worker->permits, &permit->of_worker);
    for (enum account i = 0; i < ACCOUNT_COUNT; i++)
        claim->limits[i] = NO_LIMIT;
    if (reserves) {
        ledger_name_reservation(claim);
        claim_set_cost(claim,
                       &(struct cost){worst.model, .amount = worst.amount, .is_estimated = true});
        claim->reserved = worst.amount;
        permits.reservations++;
        charges_flush();
    }
    if (!reserves || (!refuse_in_replica(permit) && !join_line(permit, false)))
        ask(permit);
    return true;
}

/* `cost` is NULL if it is not known. One that was not granted yet has cost nothing. */
static void end_permit(struct open_permit *permit, const struct cost *cost)
{
    if (permit->state == GRANTED)
        settle(permit, cost);
    else if (permit->state == WAITING)
        drop(permit);
    else
        disown(permit);
}

bool permits_charge(struct worker *worker, struct wire *in)
{
    while (wire_more(in)) {
        uint64_t id = wire_number(in, UINT64_MAX);
        AUTO_STRING *holder = holder_for(worker->slot, wire_bytes(in));
        const struct credential *credential =
            config_credential(supervisor.snapshot->config, wire_bytes(in));
        struct open_permit *permit = table_get(&worker->permits_by_id, bytes_at(&id, sizeof id));
        struct ledger_claim claim;
        struct cost cost;
        cost_unpack(in, &cost);
        if (in->broken)
            return false;
        if (permit) {
            end_permit(permit, &cost);
        } else if (!id) {
            claim_begin(&claim, worker->slot, holder, credential ? credential->name : "unknown");
            claim_set_cost(&claim, &cost);
            charges_add(&claim, NULL);
        }
    }
    return true;
}

void permits_forget(struct worker *worker)
{
    LIST_EACH (struct open_permit, permit, &worker->permits, of_worker)
        end_permit(permit, NULL);
    table_free(&worker->permits_by_id);
}

static bool maintain(struct ledger *ledger, UNUSED struct ledger_claim *claim, struct error *error)
{
    return (!ledger->connection && !ledger_may_exist(ledger->settings->config)) ||
           ledger_maintain(ledger, error);
}

static void on_maintained(UNUSED struct ledger_task *task, UNUSED const struct error *error)
{
    permits.is_maintaining = false;
}

/* An idle daemon still looks for what a predecessor or another replica has left open. */
void permits_tick(void)
{
    enum { LEASE_TICKS = LEDGER_LEASE / SECONDS(1), HOUR_TICKS = HOURS(1) / SECONDS(1) };
    bool is_shared = supervisor.snapshot->config->ledger.url;
    permits.ticks++;
    charges_flush();
    ledger_queue_tick();
    if (permits.is_maintaining || !(permits.reservations || is_shared || ledger_queue_problem() ||
                                    permits.ticks % HOUR_TICKS == LEASE_TICKS + 1))
        return;
    permits.is_maintaining = true;
    permits.maintenance = (struct ledger_task){.run = maintain, .done = on_maintained};
    ledger_queue_add(&permits.maintenance);
}

void permits_begin(void)
{
    timer_init(&permits.poll, on_poll, NULL);
}

void permits_end(void)
{
    charges_flush();
    ledger_queue_end();
    timer_stop(&permits.poll);
    table_free(&permits.lines_by_key);
}
