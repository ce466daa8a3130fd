/* Keeps daemon.log bounded: passes on what workers write to their standard error, at a limited
 * rate, and rotates the file. */
#pragma once

#include "proxy/supervisor/worker_slot.h"

/* The second reads what is left. */
void daemon_log_watch(struct worker *worker);
void daemon_log_unwatch(struct worker *worker);

/* Called each second: for each worker, and once. */
void daemon_log_resume(struct worker *worker);
void daemon_log_rotate(void);
