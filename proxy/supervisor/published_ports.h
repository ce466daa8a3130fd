/* The ports of the host's loopback that lead into one sandbox. */
#pragma once

#include "base/error.h"
#include "proxy/supervisor/handover.h"
#include "proxy/supervisor/worker_pool.h"
#include "state/sandbox_spec.h"

/* A zeroed one has none. */
struct published {
    struct descriptors sockets;
    uint16_t inside[MOST_DESCRIPTORS];
};

/* Listens as the spec's `published` says. If a port is taken, the others are still served. */
MUST_CHECK bool published_update(struct published *published, const struct sandbox_spec *spec,
                                 struct error *error);
void published_send(const struct published *published, struct worker_slot *slot);
void published_offer(const struct published *published, struct handover *handover);
void published_close(struct published *published);
