/* The worker's end of a sandbox's link. A worker has one at most. */
#pragma once

#include "base/list.h"
#include "proxy/net/dns.h"

struct link_events {
    bool (*has_room)(void);
    void (*proxied)(int fd); /* a connection to the proxy port */
    void (*direct)(int fd, const struct address *transparent_listener); /* to any other */
    dns_lookup *lookup;
    void (*changed)(bool up);
};

/* Takes the link's listening socket. */
void link_open(int fd, const struct link_events *events);

/* The addresses that the sandbox should listen on, besides the proxy port and DNS. */
void link_want_transparent_listeners(const struct address *transparent_listeners, size_t count);

/* A request for a connection to a port inside. */
struct link_call {
    struct node node;
    uint64_t number;
    void (*answered)(struct link_call *call, int fd); /* -1 if nothing listens there */
};

bool link_can_dial(void); /* false while many calls are open */

/* False if there is no listener holder to ask. */
MUST_CHECK bool link_dial(struct link_call *call, uint16_t port);
void link_cancel(struct link_call *call);

void link_close(void);
