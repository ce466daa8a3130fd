/* Name look-ups. Only the system's resolver follows a VPN's split DNS, and it blocks, so it runs on
 * a bounded pool of threads. */
#pragma once

#include "proxy/net/lookup.h"
#include "proxy/relay/cache.h"

/* Each worker's slot has its own, so that one sandbox can neither evict another's answers nor time
 * them. It starts zeroed. */
struct resolver {
    struct cache cache;
    struct list questions;
};

/* As cache_get(); the answer is a struct lookup. */
const struct lookup *resolver_get(struct resolver *resolver, const char *name,
                                  struct cache_wait *wait);
void resolver_cancel(struct resolver *resolver, struct cache_wait *wait);

/* Nobody may be waiting. */
void resolver_free(struct resolver *resolver);
