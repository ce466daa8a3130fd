/* A connection of the supervisor's own, to a server that the user named. Each function blocks,
 * until the deadline at most. */
#pragma once

#include <openssl/ssl.h>

#include "ca/roots.h"

struct call {
    int fd; /* -1 at first */
    SSL *ssl;
    millis deadline; /* by the steady clock */
};

/* It follows `upstream.connect_to`. */
MUST_CHECK bool call_dial(struct call *call, const struct config *config, const struct host *host,
                          struct error *error);

/* The handshake comes with the first write. */
void call_secure(struct call *call, const struct roots *roots, const struct host *host);

MUST_CHECK bool call_send(struct call *call, struct bytes data, struct error *error);
MUST_CHECK bool call_receive(struct call *call, struct buf *into, struct error *error); /* some */
void call_end(struct call *call);
