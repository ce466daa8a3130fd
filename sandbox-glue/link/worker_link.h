/* The bridge's part that stands on the link where a keeper would. What comes while there is no
 * worker waits for the next one. */
#pragma once

#include "sandbox-glue/link/control_messages.h"
#include "sandbox-glue/link/mux.h"

/* What the worker has for the helper goes into `notes`. */
void courier_begin(int usher, const struct notes *notes);
void courier_end(void);

/* A mux_acceptor, for the ducts that are connections. */
bool courier_accept(struct bytes name, struct duct_ends *ends);

/* Takes a whole LINK_QUERY. */
void courier_query(struct bytes message);

/* Call courier_serve() when this is ready, and courier_tick() every second. */
struct pollfd courier_interest(void);
void courier_serve(void);
void courier_tick(void);

bool courier_has_linked(void); /* ever */
