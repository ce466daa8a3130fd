/* Opens sockets on a sandbox's own loopback: listeners for its clients, and connections to its
 * servers. Uses libc alone, since the helper links it. */
#pragma once

#include "base/bytes.h"
#include "proxy/net/link_protocol.h"

struct transparent_listener {
    unsigned char where[LINK_TRANSPARENT_LISTENER_SIZE];
    int fd; /* -1 if it cannot be opened */
};

/* A zeroed one has no transparent listeners. */
struct loopback_listeners {
    struct transparent_listener transparent_listeners[LINK_MOST_TRANSPARENT_LISTENERS];
    size_t count;
    bool is_quiet; /* about transparent listeners that cannot be opened */
};

/* A listening socket on an IPv4 address, both in network order; or -1. */
int loopback_listeners_bind(const void *ip, uint16_t port, int type);

/* Opens the transparent listeners of a LINK_WANT, keeps those of them that are open, and closes the
 * others. */
void loopback_listeners_open(struct loopback_listeners *loopback_listeners, struct bytes wanted);

/* A connection to the port of a LINK_DIAL, or -1. */
int loopback_listeners_dial(struct bytes port);
