#include "proxy/relay/cache.h"

#include <stdlib.h>

struct cache_entry {
    struct node node;
    char *name;
    struct list waits;
    void *answer;
    millis from, until; /* by the wall clock, which is what certificates expire by */
};

static void entry_free(struct cache *cache, struct cache_entry *entry)
{
    table_remove(&cache->entries, bytes_of(entry->name));
    list_remove(&entry->node);
    if (entry->answer)
        cache->discard(entry->answer);
    free(entry->name);
    free(entry);
}

static void ask_more(struct cache *cache)
{
    while (cache->open.count < cache->most_open) {
        struct node *next = cache->queued.first ? cache->queued.first : cache->queued_last.first;
        if (!next)
            return;
        list_append(&cache->open, next);
        cache->ask(cache, OWNER(next, struct cache_entry, node)->name);
    }
}

void *cache_get(struct cache *cache, const char *name, bool urgent, struct cache_wait *wait)
{
    struct cache_entry *entry = table_get(&cache->entries, bytes_of(name));
    if (entry && entry->node.list == &cache->answered) {
        millis now = clock_wall();
        if (now >= entry->from && now < entry->until) {
            list_append(&cache->answered, &entry->node);
            return entry->answer;
        }
        entry_free(cache, entry);
        entry = NULL;
    }

    if (!entry) {
        entry = NEW(struct cache_entry);
        entry->name = string_copy(name);
        table_add(&cache->entries, bytes_of(entry->name), entry);
        list_append(urgent ? &cache->queued : &cache->queued_last, &entry->node);
    }
    wait->entry = entry;
    list_append(&entry->waits, &wait->node);
    ask_more(cache);
    return NULL;
}

void cache_cancel(struct cache *cache, struct cache_wait *wait)
{
    if (!wait->node.list)
        return;
    struct cache_entry *entry = wait->entry;
    list_remove(&wait->node);
    if (entry->waits.count == 0 && entry->node.list && entry->node.list != &cache->open)
        entry_free(cache, entry);
}

void cache_fill(struct cache *cache, struct bytes name, void *answer, millis lifetime)
{
    struct cache_entry *entry = table_get(&cache->entries, name);
    if (!entry || entry->node.list != &cache->open) {
        if (answer)
            cache->discard(answer);
        return;
    }

    /* While it is in no list, those whom it wakes can neither free it nor push it out. */
    list_remove(&entry->node);
    entry->answer = answer;
    while (entry->waits.first) {
        struct cache_wait *wait = OWNER(entry->waits.first, struct cache_wait, node);
        list_remove(&wait->node);
        wait->answered(wait->owner, answer);
    }

    entry->from = clock_wall();
    entry->until = answer ? entry->from + lifetime : entry->from;
    list_append(&cache->answered, &entry->node);
    if (cache->answered.count > cache->capacity)
        entry_free(cache, OWNER(cache->answered.first, struct cache_entry, node));
    ask_more(cache);
}

void cache_forget(struct cache *cache)
{
    LIST_EACH (struct cache_entry, entry, &cache->answered, node)
        entry_free(cache, entry);
}

void cache_empty(struct cache *cache)
{
    struct list *lists[] = {&cache->answered, &cache->open, &cache->queued, &cache->queued_last};
    for (size_t i = 0; i < COUNT(lists); i++)
        LIST_EACH (struct cache_entry, entry, lists[i], node)
            entry_free(cache, entry);
    table_free(&cache->entries);
}
