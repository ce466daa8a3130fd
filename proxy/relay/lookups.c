#include "proxy/relay/lookups.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

#include "proxy/relay/relay.h"

static void ask(const char *name)
{
    relay.hooks->want_addresses(name);
}

static struct cache cache = {
    .capacity = 512, .most_open = MOST_OPEN_LOOKUPS, .ask = ask, .discard = free};

void lookups_fill(struct bytes name, const struct lookup *lookup)
{
    struct lookup *copy = NEW(struct lookup);
    *copy = *lookup;
    cache_fill(&cache, name, copy, lookup->addresses.count ? SECONDS(15) : SECONDS(1));
}

const struct lookup *lookups_get(const char *name, struct cache_wait *wait)
{
    return cache_get(&cache, name, true, wait);
}

void lookups_cancel(struct cache_wait *wait)
{
    cache_cancel(&cache, wait);
}

void lookups_end(void)
{
    cache_empty(&cache);
}

void lookup_resolve(const char *name, struct lookup *lookup)
{
    struct addrinfo *found = NULL;
    int result = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    snprintf(lookup->problem, sizeof lookup->problem, "%s",
             result ? gai_strerror(result) : "it has no address");

    struct addresses *addresses = &lookup->addresses;
    for (const struct addrinfo *a = found; a && addresses->count < MOST_ADDRESSES; a = a->ai_next)
        addresses->count += address_from_socket(a->ai_addr, &addresses->items[addresses->count]);
    if (found)
        freeaddrinfo(found);
}
