/* In a restart, the new daemon gets the old one's listening sockets before that stops. They are
 * never closed, so no connection is refused. */
#pragma once

#include "base/address.h"
#include "base/error.h"
#include "base/wire.h"
#include "proxy/net/descriptors.h"

/* In the old daemon: one reply's worth of its sockets, from the `skipped`th on. */
struct handover {
    size_t skipped;
    struct descriptors sockets; /* borrowed */
    struct buf *reply;
};

/* `configured` is the address that it was asked for, whose port may be 0. */
void handover_offer(struct handover *handover, int socket, const struct address *configured);

/* In the new daemon: gets them all. The old one goes on serving. */
MUST_CHECK bool handover_fetch(struct error *error);

/* A listening socket: one that was handed over, or else a new one. The second is for the address of
 * `first`, and the kernel deals connections out between the two. */
int handover_listen(const struct address *address);
int handover_listen_beside(int first);

/* Closes those that nobody has asked for. */
void handover_end(void);
