/* Answers the workers' requests for permits, by the rates and the budgets in the ledger, and ends
 * each reservation with its charge. */
#pragma once

#include "base/wire.h"
#include "proxy/policy/refusal.h"
#include "proxy/supervisor/worker_slot.h"

/* FROM_WORKER_WANT_PERMIT and FROM_WORKER_CHARGES. False if the message is malformed. */
MUST_CHECK bool permits_serve(struct worker *worker, struct wire *in);
MUST_CHECK bool permits_charge(struct worker *worker, struct wire *in);

/* A NULL refusal grants it. */
void permits_send_answer(struct worker *worker, uint64_t id, const struct refusal *refusal);

/* The worker has gone. What it had reserved is charged in full. */
void permits_forget(struct worker *worker);

void permits_begin(void);
void permits_tick(void);
void permits_end(void);
