/* Puts costs into the ledger, and warns when one brings a budget near its end. */
#pragma once

#include "proxy/meter/cost.h"
#include "proxy/supervisor/ledger_queue.h"
#include "proxy/supervisor/waiter.h"
#include "proxy/supervisor/worker_slot.h"

/* Whose request it is. Only the shared listener speaks for others, and never for a sandbox. */
char *holder_for(const struct worker_slot *slot, struct bytes minted_holder);

/* Starts a claim for a request that is made now. */
void claim_begin(struct ledger_claim *claim, const struct worker_slot *slot, const char *holder,
                 const char *credential);

/* Reads the budgets as they are now. */
void claim_set_limits(struct ledger_claim *claim, const struct worker_slot *slot);
void claim_set_cost(struct ledger_claim *claim, const struct cost *cost);

/* Says which budget that is, how much of it is spent, and how to raise it. */
void claim_describe_budget(const struct ledger_claim *claim, enum account account, struct buf *out);

/* One that ends a reservation is written at once, and `settled` follows. Others are summed up for a
 * moment first. */
void charges_add(const struct ledger_claim *claim, void (*settled)(void));
void charges_flush(void);

/* Writes what is pending, and then reads what a holder has spent. `out` has to last as long as the
 * waiter waits. */
void charges_read_spent(const char *holder, millis created, money *out, struct waiter *waiter);

/* Its last records are still to come. A worker can use no other name that has no tokens. */
void holder_note_removal(const char *name);
