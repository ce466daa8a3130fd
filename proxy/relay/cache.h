/* A cache of slow answers about host names. Callers that want the same name share one
 * question, the number of open questions is limited, and the oldest answers are evicted first. */
#pragma once

#include "base/clock.h"
#include "base/list.h"
#include "base/table.h"

struct cache {
    size_t capacity, most_open;
    void (*ask)(struct cache *cache, const char *name);
    void (*discard)(void *answer);

    struct table entries;
    struct list answered, open, queued, queued_last;
};

struct cache_wait {
    struct node node;
    struct cache_entry *entry;
    void (*answered)(void *owner, void *answer); /* the answer is borrowed, and may be NULL */
    void *owner;
};

/* The answer, borrowed; or NULL, and `wait` is called later. Urgent questions are asked first. */
void *cache_get(struct cache *cache, const char *name, bool urgent, struct cache_wait *wait);
void cache_cancel(struct cache *cache, struct cache_wait *wait); /* takes one that is not waiting */

/* Takes the answer. */
void cache_fill(struct cache *cache, struct bytes name, void *answer, millis lifetime);

void cache_forget(struct cache *cache); /* its answers; its questions stay open */
void cache_empty(struct cache *cache);
