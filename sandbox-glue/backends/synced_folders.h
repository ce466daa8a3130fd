/* The host's end of a remote sandbox's copy and home. A thread sends them, and stores what comes
 * back while the command runs. */
#pragma once

#include <pthread.h>

#include "sandbox-glue/backends/backend.h"

struct synced_folders {
    struct sync_root roots[MOST_SYNC_ROOTS + 1];
    struct sync_receiver receiver;
    struct sync_sender sender;
    const char *remote_path;
    pthread_t thread;
    bool is_running;
    int last_round; /* how the latest whole one ended, or 0 */
};

/* `stream` gets the end for the bridge; or -1, if the plan has no such folders. */
MUST_CHECK bool synced_folders_start(struct synced_folders *folders, const struct plan *plan,
                                     int *stream, struct error *error);

/* Once that end is closed. Fails if not every change has come back. */
MUST_CHECK bool synced_folders_finish(struct synced_folders *folders, struct error *error);
