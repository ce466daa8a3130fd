/* What SQLite and Redis each do for the ledger. Private to this folder. */
#pragma once

#include "proxy/ledger/ledger.h"

enum { LEDGER_FORMAT = 1 };
enum grain { GRAIN_MINUTE, GRAIN_DAY, GRAIN_MONTH, GRAIN_COUNT };

/* A claim, with all that follows from it. */
struct posting {
    struct ledger_claim *claim;
    const char *owner; /* this process */
    struct {
        char name[200];
        millis life; /* after its last use */
    } accounts[ACCOUNT_COUNT];
    struct {
        millis start, expires; /* 0 for never */
        const char *holder;
    } rows[GRAIN_COUNT];
    struct buf record; /* of the reservation, for whoever finds it abandoned */
};

struct ledger_store {
    void *(*open)(const struct snapshot *settings, struct error *error);
    bool (*is_usable)(void *connection);
    bool (*admit)(void *connection, const struct posting *posting, struct error *error);
    bool (*charge)(void *connection, const struct posting *posting, struct error *error);
    bool (*read_accounts)(void *connection, const struct posting *posting, struct error *error);

    /* Adds some abandoned reservations' records to `out`, as wire_put_bytes() does. */
    bool (*renew)(void *connection, const char *owner, struct buf *out, struct error *error);
    bool (*prune)(void *connection, struct error *error); /* optional */
    bool (*read_rows)(void *connection, enum grain grain, millis since, ledger_visitor *visit,
                      void *owner, struct error *error);
    void (*close)(void *connection);
};

extern const struct ledger_store sqlite_store, redis_store;

/* From the names that a store has kept. */
void ledger_entry_name(struct ledger_entry *entry, struct bytes holder, struct bytes credential,
                       struct bytes model);
