/* The lock that a running daemon holds, by which commands find it. The kernel frees it however the
 * daemon ends, so there is no stale pid. During a restart both daemons hold it, so that it is never
 * free. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Holds the lock until this process exits. If another has it, the error's number is EAGAIN. */
MUST_CHECK bool daemon_lock_claim(struct error *error);

/* That same error, for whoever finds a daemon before trying. Returns false. */
bool daemon_lock_fail_taken(struct error *error);

/* Holds it beside the daemon that has it, for its successor. */
MUST_CHECK bool daemon_lock_join(struct error *error);

/* The pid of a daemon other than this process; 0 if none runs, and -1 if it runs in another pid
 * namespace. */
pid_t daemon_lock_holder(void);

/* Whether the lock that we hold has been deleted or moved, so that no command can find us. */
bool daemon_lock_is_lost(void);
