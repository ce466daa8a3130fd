/* Connections from the host's loopback to a server inside the sandbox. The listener holder dials
 * that server and hands the socket out; a socket of the host is never handed in, as it would be a
 * way out. */
#pragma once

#include "proxy/net/descriptors.h"

/* Takes the listening sockets, in place of any earlier ones. `inside` has a port for each. */
void inbound_listen(struct descriptors *sockets, const uint16_t *inside);

/* Stops listening, and cuts what is open. */
void inbound_close(void);
