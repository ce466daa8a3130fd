/* Name look-ups. Only the system's resolver follows a VPN's split DNS, and it blocks. */
#pragma once

#include "proxy/relay/lookups.h"

/* Embedded in whoever asks. */
struct resolver_client {
    struct list questions, forgotten;
    size_t started; /* of both */
    void (*answered)(struct resolver_client *client, const char *name, const struct lookup *lookup);
};

/* On a bounded pool of threads; the answer comes on the loop. */
void resolver_ask(struct resolver_client *client, const char *name);

/* Its questions get no answer. Those that have a thread count against its share until they end. */
void resolver_forget(struct resolver_client *client);

/* After that, before the client is freed. */
void resolver_release(struct resolver_client *client);
