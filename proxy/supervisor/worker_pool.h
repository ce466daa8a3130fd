/* The supervisor's workers: starting them, and replacing those that die or hang. */
#pragma once

#include "base/json.h"
#include "proxy/net/descriptors.h"
#include "proxy/policy/audit.h"
#include "proxy/supervisor/worker_slot.h"

void post_open(struct post *post);

/* Its worker has `grace` to finish what it is doing. */
void post_close(struct post *post, millis grace);

/* As channel_send(), if it has a worker at present. */
void post_send(struct post *post, unsigned type, struct buf *body,
               const struct descriptors *sockets);

/* Sends its worker the policy again; or just has it hand in its records. It is current once the
 * worker has confirmed that. */
void post_update(struct post *post);
void post_sync(struct post *post);
bool post_is_current(const struct post *post);

pid_t post_pid(const struct post *post); /* 0 while it is vacant */

void crew_begin(void);

/* These send every worker what it needs of the rules and the keys; of the keys alone; and of the
 * tokens of these holders, as they are now. */
void crew_update(void);
void crew_update_keys(void);
void crew_update_tokens(names holders);

/* After the CA has changed, so that they ask for new leaves. */
void crew_change_authority(void);

/* Whether every worker has acted on all that it was sent. */
bool crew_has_confirmed(void);

/* The same, and every post has a worker, and some worker has said how it is confined. */
bool crew_is_current(void);

/* Adds `confinement`. */
void crew_describe(cJSON *status);

bool crew_is_complete(void); /* every post has a worker */
bool crew_has(pid_t pid);

/* Called each second. */
void crew_tick(void);

/* Dismisses the spare worker. The posts are closed by their owners. */
void crew_stop(void);
bool crew_is_gone(void);
void crew_end(void);
