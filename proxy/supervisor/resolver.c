#include "proxy/supervisor/resolver.h"

#include <stdlib.h>

#include "proxy/supervisor/jobs.h"

struct question {
    struct job job;
    struct node node;
    struct resolver_client *client; /* NULL once that is released */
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

static void start_share(struct resolver_client *client)
{
    LIST_EACH (struct question, question, &client->questions, node)
        if (!question->is_started && client->started < MOST_OPEN_LOOKUPS) {
            question->is_started = true;
            client->started++;
            job_start(&queue, &question->job);
        }
}

static void discard(struct question *question)
{
    if (question->client && question->is_started)
        question->client->started--;
    list_remove(&question->node);
    free(question->name);
    free(question);
}

static void done(struct job *job)
{
    struct question *question = OWNER(job, struct question, job);
    struct resolver_client *client = question->client;
    if (client && question->node.list == &client->questions)
        client->answered(client, question->name, &question->lookup);
    discard(question);
    if (client)
        start_share(client);
}

void resolver_ask(struct resolver_client *client, const char *name)
{
    struct question *question = NEW(struct question);
    *question = (struct question){{.work = work, done},
                                  .client = client,
                                  string_copy(name),
                                  {.problem = "no thread could be started"}};
    list_append(&client->questions, &question->node);
    start_share(client);
}

void resolver_forget(struct resolver_client *client)
{
    LIST_EACH (struct question, question, &client->questions, node) {
        if (!question->is_started || job_cancel(&queue, &question->job))
            discard(question);
        else
            list_append(&client->forgotten, &question->node);
    }
}

void resolver_release(struct resolver_client *client)
{
    LIST_EACH (struct question, question, &client->forgotten, node) {
        list_remove(&question->node);
        question->client = NULL;
    }
}
