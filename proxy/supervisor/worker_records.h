/* Writes a worker's audit records, and those that it did not send: the exchanges that it had open
 * as it died, and the connections that it has reported no request on. */
#pragma once

#include "base/wire.h"
#include "proxy/policy/refusal.h"
#include "proxy/supervisor/worker_slot.h"

void records_begin(struct worker *worker);
void records_end(struct worker *worker);

/* False if the message is malformed. */
MUST_CHECK bool records_serve(struct worker *worker, struct wire *in);

/* The worker has asked for a connection, so it owes a record for that host. */
void records_expect(struct worker *worker, const struct host *host);

/* The broker's own record. `peer` is NULL if no connection was made. */
void records_note_connection(const struct worker *worker, const struct host *host, millis asked,
                             const struct address *peer, enum refusal_code code);

/* Called each second. */
void records_tick(struct worker *worker);
