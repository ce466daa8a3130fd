#include "proxy/ledger/ledger.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <time.h>

#include "base/file.h"
#include "base/wire.h"
#include "proxy/ledger/store.h"
#include "state/folder.h"

/* How long each is kept. A month's rows have no holders, so they are few, and stay. */
#define MINUTE_ROW_LIFE     DAYS(2)
#define DAY_ROW_LIFE        DAYS(100)
#define ACCOUNT_LIFE        DAYS(40)
#define BUDGET_ACCOUNT_LIFE DAYS(400)
#define ALL_HOLDERS         "(all)"

static const char *own_name(void)
{
    static char name[17];
    if (!*name)
        snprintf(name, sizeof name, "%08x%08x", randombytes_random(), randombytes_random());
    return name;
}

void ledger_name_reservation(struct ledger_claim *claim)
{
    static uint64_t count;
    snprintf(claim->reservation, sizeof claim->reservation, "%s-%" PRIu64, own_name(), ++count);
}

void ledger_entry_name(struct ledger_entry *entry, struct bytes holder, struct bytes credential,
                       struct bytes model)
{
    snprintf(entry->holder, sizeof entry->holder, "%.*s", BYTES_ARG(holder));
    snprintf(entry->credential, sizeof entry->credential, "%.*s", BYTES_ARG(credential));
    snprintf(entry->model.text, sizeof entry->model.text, "%.*s", BYTES_ARG(model));
}

millis ledger_month_of(millis time)
{
    struct tm parts;
    gmtime_r(&(time_t){time / 1000}, &parts);
    return time - time % DAYS(1) - DAYS(parts.tm_mday - 1);
}

static millis start_of(enum grain grain, millis time)
{
    return grain == GRAIN_MONTH ? ledger_month_of(time)
                                : time - time % (grain == GRAIN_DAY ? DAYS(1) : MINUTES(1));
}

static void pack_reservation(const struct ledger_claim *claim, struct buf *out)
{
    const struct ledger_entry *entry = &claim->entry;
    wire_put_text(out, claim->reservation);
    wire_put_text(out, entry->holder);
    wire_put_text(out, entry->credential);
    wire_put_text(out, entry->model.text);
    wire_put_number(out, (uint64_t)entry->time);
    wire_put_number(out, (uint64_t)entry->holder_created);
    wire_put_number(out, (uint64_t)claim->reserved);
}

static bool unpack_reservation(struct bytes record, struct ledger_claim *claim)
{
    struct wire in = {record, false};
    struct bytes id = wire_bytes(&in), holder = wire_bytes(&in), credential = wire_bytes(&in);
    *claim = (struct ledger_claim){.entry = {.requests = 1, .is_estimated = true}};
    ledger_entry_name(&claim->entry, holder, credential, wire_bytes(&in));
    claim->entry.time = (millis)wire_number(&in, INT64_MAX);
    claim->entry.holder_created = (millis)wire_number(&in, INT64_MAX);
    claim->entry.cost = claim->reserved = (money)wire_number(&in, MOST_MONEY);
    return wire_done(&in) && bytes_to_string(id, claim->reservation, sizeof claim->reservation);
}

static void prepare_posting(struct ledger_claim *claim, struct posting *out)
{
    static const millis row_lives[GRAIN_COUNT] = {MINUTE_ROW_LIFE, DAY_ROW_LIFE, 0};
    const struct ledger_entry *entry = &claim->entry;
    *out = (struct posting){claim, .owner = own_name()};
    for (enum grain i = 0; i < GRAIN_COUNT; i++) {
        out->rows[i].start = start_of(i, entry->time);
        out->rows[i].expires = row_lives[i] ? out->rows[i].start + row_lives[i] + DAYS(1) : 0;
        out->rows[i].holder = i == GRAIN_MONTH ? ALL_HOLDERS : entry->holder;
    }
    for (enum account i = 0; i < ACCOUNT_COUNT; i++) {
        bool is_holders = i == ACCOUNT_HOLDER;
        snprintf(out->accounts[i].name, sizeof out->accounts[i].name, "%s %s %" PRId64,
                 is_holders         ? "holder"
                 : i == ACCOUNT_DAY ? "day"
                                    : "month",
                 is_holders ? entry->holder : entry->credential,
                 is_holders ? entry->holder_created
                            : out->rows[i == ACCOUNT_DAY ? GRAIN_DAY : GRAIN_MONTH].start);
        out->accounts[i].life =
            is_holders && claim->limits[i] != NO_LIMIT ? BUDGET_ACCOUNT_LIFE : ACCOUNT_LIFE;
    }
    pack_reservation(claim, &out->record);
}

void ledger_close(struct ledger *ledger)
{
    if (ledger->connection)
        ledger->store->close(ledger->connection);
    ledger->connection = NULL;
    release_string(&ledger->location);
}

static const char *location_of(const struct config *config)
{
    return config->ledger.url ? config->ledger.url : state_path(STATE_LEDGER);
}

bool ledger_may_exist(const struct config *config)
{
    return config->ledger.url || file_exists(state_path(STATE_LEDGER));
}

static bool connect_if_needed(struct ledger *ledger, struct error *error)
{
    const struct config *config = ledger->settings->config;
    if (ledger->connection && string_is(ledger->location, location_of(config)) &&
        ledger->store->is_usable(ledger->connection))
        return true;
    ledger_close(ledger);
    ledger->store = config->ledger.url ? &redis_store : &sqlite_store;
    ledger->location = string_copy(location_of(config));
    return (ledger->connection = ledger->store->open(ledger->settings, error));
}

/* After a failure, the state of a connection is not known. */
static bool conclude(struct ledger *ledger, bool has_succeeded, struct error *error)
{
    if (has_succeeded)
        return true;
    ledger_close(ledger);
    return fail_in(error, "the ledger, %s", location_of(ledger->settings->config));
}

enum operation { ADMIT, CHARGE, READ };

static bool post(struct ledger *ledger, struct ledger_claim *claim, enum operation operation,
                 struct error *error)
{
    struct posting posting;
    prepare_posting(claim, &posting);
    bool is_done =
        (claim->was_tried = connect_if_needed(ledger, error)) &&
        (operation == ADMIT    ? ledger->store->admit
         : operation == CHARGE ? ledger->store->charge
                               : ledger->store->read_accounts)(ledger->connection, &posting, error);
    buf_free(&posting.record);
    return conclude(ledger, is_done, error);
}

bool ledger_admit(struct ledger *ledger, struct ledger_claim *claim, struct error *error)
{
    return post(ledger, claim, ADMIT, error);
}

bool ledger_charge(struct ledger *ledger, struct ledger_claim *claim, struct error *error)
{
    return post(ledger, claim, CHARGE, error);
}

bool ledger_read_accounts(struct ledger *ledger, struct ledger_claim *claim, struct error *error)
{
    return !ledger_may_exist(ledger->settings->config) || post(ledger, claim, READ, error);
}

bool ledger_maintain(struct ledger *ledger, struct error *error)
{
    AUTO_BUF abandoned = {0};
    if (!conclude(ledger,
                  connect_if_needed(ledger, error) &&
                      ledger->store->renew(ledger->connection, own_name(), &abandoned, error),
                  error))
        return false;
    for (struct wire records = {buf_view(&abandoned), false}; wire_more(&records);) {
        struct ledger_claim claim;
        if (unpack_reservation(wire_bytes(&records), &claim) &&
            !ledger_charge(ledger, &claim, error))
            return false;
    }
    if (!ledger->store->prune || clock_wall() - ledger->last_pruned < HOURS(1))
        return true;
    ledger->last_pruned = clock_wall();
    return conclude(ledger, ledger->store->prune(ledger->connection, error), error);
}

bool ledger_read_rows(struct ledger *ledger, millis since, ledger_visitor *visit, void *owner,
                      struct error *error)
{
    millis age = clock_wall() - since;
    enum grain grain = age > DAY_ROW_LIFE                              ? GRAIN_MONTH
                       : age > MINUTE_ROW_LIFE || since % DAYS(1) == 0 ? GRAIN_DAY
                                                                       : GRAIN_MINUTE;
    return !ledger_may_exist(ledger->settings->config) ||
           conclude(ledger,
                    connect_if_needed(ledger, error) &&
                        ledger->store->read_rows(ledger->connection, grain, start_of(grain, since),
                                                 visit, owner, error),
                    error);
}
