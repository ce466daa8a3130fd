/* The sandbox's end of the link. The listener holder holds the listening sockets and offers them to
 * each worker that comes, so that a restart of the daemon delays connections instead of refusing
 * them.
 *
 * Uses libc alone, since the helper links it. */
#pragma once

#include "base/core.h"

enum listener_holder_kind {
    HOLDS_ALL_PORTS,  /* also opens DNS and the transparent listeners, and lives as long as the
                         sandbox does */
    HOLDS_PROXY_PORT, /* on the host's own network: the proxy port alone, until
                         listener_holder_stop() */
};

/* Forks a listener holder, which is not our child, and returns once a worker has taken its sockets.
 * The result is for listener_holder_stop(); it is -1 if no worker came. */
int listener_holder_start(const char *link_folder, int proxy, enum listener_holder_kind kind);
void listener_holder_stop(int listener_holder);
