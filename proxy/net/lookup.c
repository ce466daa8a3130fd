#include "proxy/net/lookup.h"

#include <netdb.h>
#include <stdio.h>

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
