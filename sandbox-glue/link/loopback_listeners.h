/* The sockets on a sandbox's own loopback: the doors that its clients connect to, and calls to its
 * servers. Uses libc alone, since the helper links it. */
#pragma once

#include "base/bytes.h"
#include "proxy/net/link_protocol.h"

struct door {
    unsigned char where[LINK_DOOR_SIZE];
    int fd; /* -1 if it cannot be opened */
};

/* A zeroed one has no doors. */
struct doorway {
    struct door doors[LINK_MOST_DOORS];
    size_t count;
    bool is_quiet; /* about doors that cannot be opened */
};

/* A listening socket on an IPv4 address, both in network order; or -1. */
int doorway_bind(const void *ip, uint16_t port, int type);

/* Opens the doors of a LINK_WANT, keeps those of them that are open, and closes the others. */
void doorway_open(struct doorway *doorway, struct bytes wanted);

/* A connection to the port of a LINK_DIAL, or -1. */
int doorway_dial(struct bytes port);
