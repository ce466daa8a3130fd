/* The sandbox's end of the link. The keeper holds the listening sockets and offers them to each
 * worker that comes, so that a restart of the daemon delays connections instead of refusing them.
 *
 * Uses libc alone, since the helper links it. */
#pragma once

#include "base/core.h"

enum keeper_kind {
    KEEPER_OF_SANDBOX, /* also opens DNS and the doors, and lives as long as the sandbox does */
    KEEPER_OF_PROXY,   /* on the host's own network: the proxy port alone, until keeper_stop() */
};

/* Forks a keeper, which is not our child, and returns once a worker has taken its sockets.
 * The result is for keeper_stop(); it is -1 if no worker came. */
int keeper_start(const char *link_folder, int proxy, enum keeper_kind kind);
void keeper_stop(int keeper);
