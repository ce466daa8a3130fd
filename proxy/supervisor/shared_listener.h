/* The proxy port that any client may use: its sockets, and the workers that serve them. */
#pragma once

#include "base/json.h"
#include "config/config.h"
#include "proxy/net/descriptors.h"
#include "proxy/net/dial.h"
#include "proxy/supervisor/handover.h"

/* Sockets for a config's addresses, bound but not yet in use. */
struct listeners {
    struct descriptors sockets;
    struct address configured[MOST_LISTENERS];
    struct error problem; /* why one is missing, if that was tolerated */
};

/* Shares the sockets that are open already. */
MUST_CHECK bool shared_bind(const struct config *config, bool tolerates_taken_port,
                            struct listeners *out, struct error *error);

/* Takes the sockets. */
void shared_serve(struct listeners *listeners, size_t workers);
void shared_stop(millis grace);
void shared_offer(struct handover *handover);

/* Why an address is not being served, or NULL. */
const char *shared_problem(void);

/* Adds `listen`, `listen_error` and `workers`. */
void shared_describe(cJSON *status);
