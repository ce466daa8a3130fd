/* Runs the ledger's operations in order on a thread, so that the loop never waits for one. */
#pragma once

#include "base/list.h"
#include "proxy/ledger/ledger.h"

struct ledger_task {
    struct node node;
    bool (*run)(struct ledger *ledger, struct ledger_claim *claim, struct error *error);
    struct ledger_claim claim;

    /* On the loop, with NULL if it has succeeded. It may free the task, or add it again. */
    void (*done)(struct ledger_task *task, const struct error *error);
    bool
        must_succeed; /* so it is tried again, before all later ones, and is not told of failures */
};

void ledger_queue_add(struct ledger_task *task);

/* How many that must succeed have not yet. */
size_t ledger_queue_backlog(void);

/* Why the last operation failed, or NULL. */
const char *ledger_queue_problem(void);

void ledger_queue_tick(void);

/* After the loop: gives what is left one last try. */
void ledger_queue_end(void);
