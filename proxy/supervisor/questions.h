/* The requests for unknown hosts that wait for the user's answer. Those of one sandbox for one host
 * are one question. */
#pragma once

#include "base/wire.h"
#include "proxy/ipc/control.h"
#include "proxy/supervisor/worker_slot.h"

/* A worker's messages. False if one is malformed. */
MUST_CHECK bool questions_serve(struct worker *worker, struct wire *in);
MUST_CHECK bool questions_withdraw(struct worker *worker, struct wire *in);
void questions_forget(struct worker *worker);

/* The control requests of these names. */
void questions_watch(struct buf *reply);
MUST_CHECK bool questions_take(struct wire *in, struct buf *reply, struct error *error);
MUST_CHECK bool questions_answer(struct wire *in, struct error *error);

/* Called each second. */
void questions_tick(void);
