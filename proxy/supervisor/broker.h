/* Connects workers, which cannot dial or resolve anything themselves. It judges each host by its
 * own reading of that worker's rules, and records each attempt. */
#pragma once

#include "base/wire.h"
#include "proxy/supervisor/worker_slot.h"

/* A worker's messages. False if one is malformed, or is one too many. */
MUST_CHECK bool broker_serve(struct worker *worker, struct wire *in);
MUST_CHECK bool broker_cancel(struct worker *worker, struct wire *in);

void broker_forget(struct worker *worker);
void broker_release(struct worker_slot *slot);

/* Due whenever the slot's rules, or the credentials that it is granted, may have changed. */
void broker_drop_policy(struct worker_slot *slot);

/* The user has said yes to one request. */
void broker_approve(struct worker_slot *slot, const struct host *host);
