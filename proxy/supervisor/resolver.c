#include "proxy/supervisor/resolver.h"

#include <stdlib.h>

#include "proxy/supervisor/jobs.h"

struct question {
    struct job job;
    struct node node;
    struct asker *asker; /* NULL once that is released */
    char *name;
    struct lookup lookup;
    bool is_started;
};

/* Enough that a few sandboxes whose look-ups all hang leave threads for the others. */
static struct job_queue queue = {.most_threads = 16 * (size_t)MOST_OPEN_LOOKUPS};

static void work(struct job *job)
{
    struct question *question = OWNER(job, struct question, job);
    lookup_resolve(question->name, &question->lookup);
}

static void start_share(struct asker *asker)
{
    LIST_EACH (struct question, question, &asker->questions, node)
        if (!question->is_started && asker->started < MOST_OPEN_LOOKUPS) {
            question->is_started = true;
            asker->started++;
            job_start(&queue, &question->job);
        }
}

static void discard(struct question *question)
{
    if (question->asker && question->is_started)
        question->asker->started--;
    list_remove(&question->node);
    free(question->name);
    free(question);
}

static void done(struct job *job)
{
    struct question *question = OWNER(job, struct question, job);
    struct asker *asker = question->asker;
    if (asker && question->node.list == &asker->questions)
        asker->answered(asker, question->name, &question->lookup);
    discard(question);
    if (asker)
        start_share(asker);
}

void resolver_ask(struct asker *asker, const char *name)
{
    struct question *question = NEW(struct question);
    *question = (struct question){{.work = work, done},
                                  .asker = asker,
                                  string_copy(name),
                                  {.problem = "no thread could be started"}};
    list_append(&asker->questions, &question->node);
    start_share(asker);
}

void resolver_forget(struct asker *asker)
{
    LIST_EACH (struct question, question, &asker->questions, node) {
        if (!question->is_started || job_cancel(&queue, &question->job))
            discard(question);
        else
            list_append(&asker->forgotten, &question->node);
    }
}

void resolver_release(struct asker *asker)
{
    LIST_EACH (struct question, question, &asker->forgotten, node) {
        list_remove(&question->node);
        question->asker = NULL;
    }
}
