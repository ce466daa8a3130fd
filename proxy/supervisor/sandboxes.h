/* The sandboxes that the supervisor serves. Each has tokens, a link's socket, published ports and a
 * worker. */
#pragma once

#include "base/json.h"
#include "proxy/supervisor/handover.h"
#include "proxy/supervisor/waiter.h"
#include "proxy/supervisor/worker_pool.h"

/* Mints its tokens and serves it as its spec says; or, if it is served, reads that again. */
void sandboxes_open(const char *name, struct waiter *waiter);

/* Ends its link and its tokens. If it was served, `last_records` is told once those are in. */
void sandboxes_close(const char *name, struct waiter *last_records, struct waiter *withdrawal);

/* The same, with its folder too; but only if it is still abandoned by then. */
void sandboxes_clear_away(const char *name);

/* Serves those that have tokens, and are neither served nor abandoned. */
void sandboxes_resume(void);

/* NULL if it is not served. */
struct worker_slot *sandboxes_slot(const char *name);

/* Moves its refusals, as in refusal_list.h, to `out`. */
void sandboxes_take_refusals(const char *name, struct strvec *out);

/* `run` lists them at its end, which may come under another daemon. */
void sandboxes_save_refusals(void);

/* Stops serving, but keeps their tokens for the next daemon. */
void sandboxes_stop(millis grace);

void sandboxes_offer(struct handover *handover);
size_t sandboxes_count(void);

/* Adds `sandboxes`. */
void sandboxes_describe(cJSON *status);
