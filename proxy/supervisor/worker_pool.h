/* The supervisor's workers: starting them, and replacing those that die or hang. */
#pragma once

#include "base/json.h"
#include "proxy/net/descriptors.h"
#include "proxy/policy/audit.h"
#include "proxy/supervisor/worker_slot.h"

void slot_open(struct worker_slot *slot);

/* Its worker has `grace` to finish what it is doing. */
void slot_close(struct worker_slot *slot, millis grace);

/* As channel_send(), if it has a worker at present. */
void slot_send(struct worker_slot *slot, unsigned type, struct buf *body,
               const struct descriptors *sockets);

/* Sends its worker the policy again; or just has it hand in its records. It is current once the
 * worker has confirmed that. */
void slot_update(struct worker_slot *slot);
void slot_sync(struct worker_slot *slot);
bool slot_is_current(const struct worker_slot *slot);

pid_t slot_pid(const struct worker_slot *slot); /* 0 while it is empty */

void worker_pool_begin(void);

/* These send every worker what it needs of the rules and the keys; of the keys alone; and of the
 * tokens of these holders, as they are now. */
void worker_pool_update(void);
void worker_pool_update_keys(void);
void worker_pool_update_tokens(strv holders);

/* After the CA has changed, so that they ask for new leaves. */
void worker_pool_change_authority(void);

/* Whether every worker has acted on all that it was sent. */
bool worker_pool_has_confirmed(void);

/* The same, and every slot has a worker, and some worker has said how it is confined. */
bool worker_pool_is_current(void);

/* Adds `confinement`. */
void worker_pool_describe(cJSON *status);

bool worker_pool_is_complete(void); /* every slot has a worker */
bool worker_pool_has(pid_t pid);

/* Called each second. */
void worker_pool_tick(void);

/* Dismisses the spare worker. The slots are closed by their owners. */
void worker_pool_stop(void);
bool worker_pool_is_gone(void);
void worker_pool_end(void);

/* As slot_sync(), for every worker. */
void worker_pool_sync(void);
