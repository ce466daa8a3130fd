/* The durable record of what has been spent, reserved and counted for rates: in SQLite, or in a
 * Redis that replicas share. Each operation is atomic, and blocks. One thread uses a ledger at a
 * time.
 *
 * A cost goes to three accounts: its holder's, and its credential's for that day and that month. It
 * is also added to a row of detail for its minute, its day and its month. */
#pragma once

#include "proxy/loader/snapshot.h"
#include "proxy/meter/prices.h"

enum account { ACCOUNT_HOLDER, ACCOUNT_DAY, ACCOUNT_MONTH, ACCOUNT_COUNT };

#define NO_LIMIT ((money)-1)

struct ledger_entry {
    millis time;
    millis holder_created; /* which tells a holder from an earlier one of that name */
    char holder[64], credential[128];
    struct model_name model;
    uint64_t requests, input_tokens, output_tokens;
    money cost;
    bool is_estimated;
};

struct ledger_rate {
    char key[200];
    struct rate rate;
};

enum { MOST_RATES = 8 };

/* One request's dealings with the ledger. */
struct ledger_claim {
    char reservation[48]; /* its id, from ledger_name_reservation(); empty for none */
    money reserved;
    struct ledger_entry entry;
    money limits[ACCOUNT_COUNT];
    struct ledger_rate *rates;
    size_t rate_count;

    /* The results. */
    enum { CLAIM_ADMITTED, CLAIM_WAITS, CLAIM_OVER_BUDGET, CLAIM_OVER_RATE } outcome;
    size_t cause; /* which account or rate */
    millis wait;  /* for a rate */
    money spent[ACCOUNT_COUNT];
    money charged;
    bool was_tried; /* after a failure: the ledger may have got it */
};

/* It starts zeroed, and connects when it is first used, and again after a failure. */
struct ledger {
    const struct snapshot *settings; /* set before each use */
    const struct ledger_store *store;
    void *connection;
    char *location;
    millis last_pruned;
};

/* Unique among all processes. */
void ledger_name_reservation(struct ledger_claim *claim);

/* Admits it while, in each account with a limit, spend plus reservations is below that limit, and
 * each rate has room. Only then does it reserve the entry's cost, and count for the rates. */
MUST_CHECK bool ledger_admit(struct ledger *ledger, struct ledger_claim *claim,
                             struct error *error);

/* Ends the reservation, if there is one, and charges the entry. One that has ended already was
 * charged in full, so only what the entry costs beyond it is added. That makes this safe to repeat.
 */
MUST_CHECK bool ledger_charge(struct ledger *ledger, struct ledger_claim *claim,
                              struct error *error);

/* Says that this process is alive, and charges in full the reservations of those that have not said
 * so for LEDGER_LEASE. Now and then it also removes what is old. */
#define LEDGER_LEASE SECONDS(10)
MUST_CHECK bool ledger_maintain(struct ledger *ledger, struct error *error);

/* Fills in `spent` for the entry's accounts. */
MUST_CHECK bool ledger_read_accounts(struct ledger *ledger, struct ledger_claim *claim,
                                     struct error *error);

/* Shows the finest rows that reach back to `since`, from the one that it falls in. */
typedef void ledger_visitor(void *owner, const struct ledger_entry *row);
MUST_CHECK bool ledger_read_rows(struct ledger *ledger, millis since, ledger_visitor *visit,
                                 void *owner, struct error *error);

/* False if it is SQLite, and nothing has been written yet. */
bool ledger_may_exist(const struct config *config);

void ledger_close(struct ledger *ledger);

/* The start of the month in UTC. */
millis ledger_month_of(millis time);
