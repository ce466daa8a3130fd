/* The bridge's connection to the sandbox's worker. Connections that come while there is no worker
 * wait for the next one. */
#pragma once

#include "sandbox-glue/link/control_messages.h"
#include "sandbox-glue/link/mux.h"

/* What the worker has for the helper goes into `control`. */
void worker_link_begin(int reconnector, const struct control_messages *control);
void worker_link_end(void);

/* A mux_acceptor, for the streams that are connections. */
bool worker_link_accept(struct bytes name, struct mux_stream_ends *ends);

/* Takes a whole LINK_QUERY. */
void worker_link_query(struct bytes message);

/* Call worker_link_serve() when this is ready, and worker_link_tick() every second. */
struct pollfd worker_link_interest(void);
void worker_link_serve(void);
void worker_link_tick(void);

bool worker_link_has_linked(void); /* ever */
