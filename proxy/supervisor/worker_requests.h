/* What the supervisor does for a worker that asks. A worker may have been subverted, so nothing
 * that it says is trusted, and all that it can ask for is rationed. Private to the worker pool. */
#pragma once

#include "proxy/supervisor/worker_slot.h"

void requests_begin(struct worker *worker);

/* False for a message that no honest worker sends. */
MUST_CHECK bool requests_serve(struct worker *worker, struct message *message);

/* Its channel has closed. */
void requests_end(struct worker *worker);

/* Frees what its workers have left in a slot that is closed. */
void requests_release(struct worker_slot *slot);
