/* The addresses of names, as the supervisor resolved them. They are not vetted yet. */
#pragma once

#include "proxy/net/dial.h"
#include "proxy/relay/cache.h"

enum { MOST_OPEN_LOOKUPS = 8 }; /* for each worker */

struct lookup {
    struct addresses addresses;
    char problem[96]; /* if there are none */
};

void lookups_fill(struct bytes name, const struct lookup *lookup);

/* As cache_get(); the answer is a struct lookup. */
const struct lookup *lookups_get(const char *name, struct cache_wait *wait);
void lookups_cancel(struct cache_wait *wait);

void lookups_end(void);

/* Asks the system's resolver, and blocks. A worker never does this itself. */
void lookup_resolve(const char *name, struct lookup *lookup);
