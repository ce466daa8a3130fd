#include "proxy/supervisor/resolver.h"

#include <stdlib.h>

#include "proxy/supervisor/jobs.h"

enum { MOST_OPEN_LOOKUPS = 8, MOST_CACHED = 512 }; /* of each resolver */

struct question {
    struct job job;
    struct node node;
    struct resolver *resolver; /* NULL once that is freed */
    char *name;
    struct lookup *lookup;
};

/* Enough that a few sandboxes whose look-ups all hang leave threads for the others. */
static struct job_queue queue = {.most_threads = 16 * (size_t)MOST_OPEN_LOOKUPS};

static void work(struct job *job)
{
    struct question *question = OWNER(job, struct question, job);
    lookup_resolve(question->name, question->lookup);
}

static void done(struct job *job)
{
    struct question *question = OWNER(job, struct question, job);
    list_remove(&question->node);
    if (question->resolver)
        cache_fill(&question->resolver->cache, bytes_of(question->name), question->lookup,
                   question->lookup->addresses.count ? SECONDS(15) : SECONDS(1));
    else
        free(question->lookup);
    free(question->name);
    free(question);
}

static void ask(struct cache *cache, const char *name)
{
    struct resolver *resolver = OWNER(cache, struct resolver, cache);
    struct question *question = NEW(struct question);
    *question = (struct question){
        {.work = work, done}, .resolver = resolver, string_copy(name), NEW(struct lookup)};
    *question->lookup = (struct lookup){.problem = "no thread could be started"};
    list_append(&resolver->questions, &question->node);
    job_start(&queue, &question->job);
}

const struct lookup *resolver_get(struct resolver *resolver, const char *name,
                                  struct cache_wait *wait)
{
    if (!resolver->cache.ask)
        resolver->cache = (struct cache){MOST_CACHED, MOST_OPEN_LOOKUPS, ask, .discard = free};
    return cache_get(&resolver->cache, name, true, wait);
}

void resolver_cancel(struct resolver *resolver, struct cache_wait *wait)
{
    cache_cancel(&resolver->cache, wait);
}

void resolver_free(struct resolver *resolver)
{
    LIST_EACH (struct question, question, &resolver->questions, node) {
        list_remove(&question->node);
        question->resolver = NULL;
        if (job_cancel(&queue, &question->job))
            done(&question->job);
    }
    cache_empty(&resolver->cache);
}
