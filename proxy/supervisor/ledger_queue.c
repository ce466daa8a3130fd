#include "proxy/supervisor/ledger_queue.h"

#include "base/log.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/jobs.h"

#define LAST_PATIENCE SECONDS(3)

static struct {
    struct ledger ledger;
    struct list waiting, postponed;
    bool has_problem, has_ended;
    struct error problem;

    /* The thread's, while `snapshot` is set. It stops at the first failure. */
    struct job job;
    struct snapshot *snapshot;
    struct list unfinished, finished;
    struct error error;
} queue;

static struct ledger_task *first_of(const struct list *tasks)
{
    return LIST_ITEM(tasks->first, struct ledger_task, node);
}

static void move_all(struct list *from, struct list *to)
{
    while (from->first)
        list_append(to, from->first);
}

static void work(UNUSED struct job *job)
{
    for (struct ledger_task *task; (task = first_of(&queue.unfinished)) &&
                                   task->run(&queue.ledger, &task->claim, &queue.error);)
        list_append(&queue.finished, &task->node);
}

static void note_outcome(bool has_failed)
{
    if (has_failed && !(queue.has_problem && string_is(queue.problem.text, queue.error.text)))
        log_line("%s", queue.error.text);
    else if (!has_failed && queue.has_problem)
        log_line("the ledger works again");
    queue.has_problem = has_failed;
    queue.problem = queue.error;
}

static void report(struct list *tasks, const struct error *error)
{
    for (struct ledger_task *task; (task = first_of(tasks));) {
        list_remove(&task->node);
        if (error && task->must_succeed && !queue.has_ended)
            list_append(&queue.postponed, &task->node);
        else
            task->done(task, error);
    }
}

static void conclude(void)
{
    note_outcome(queue.unfinished.count);
    report(&queue.finished, NULL);
    report(&queue.unfinished, &queue.problem);
    snapshot_free(queue.snapshot);
    queue.snapshot = NULL;
}

static void prepare(void)
{
    queue.ledger.settings = queue.snapshot = snapshot_hold(supervisor.snapshot);
    error_set(&queue.error, false, "no thread could be started");
    move_all(&queue.postponed, &queue.unfinished);
    move_all(&queue.waiting, &queue.unfinished);
}

static void start(void);

static void on_worked(UNUSED struct job *job)
{
    conclude();
    if (queue.waiting.count)
        start();
}

static void start(void)
{
    static struct job_queue thread = {.most_threads = 1};
    if (queue.snapshot || queue.has_ended)
        return;
    prepare();
    queue.job = (struct job){.work = work, on_worked};
    job_start(&thread, &queue.job);
}

void ledger_queue_add(struct ledger_task *task)
{
    list_append(&queue.waiting, &task->node);
    start();
}

size_t ledger_queue_backlog(void)
{
    return queue.postponed.count;
}

const char *ledger_queue_problem(void)
{
    return queue.has_problem ? queue.problem.text : NULL;
}

void ledger_queue_tick(void)
{
    if (queue.postponed.count)
        start();
}

void ledger_queue_end(void)
{
    queue.has_ended = true;
    for (millis end = clock_steady() + LAST_PATIENCE; queue.snapshot && clock_steady() < end;
         clock_sleep(1))
        jobs_collect();
    while (!queue.snapshot && queue.waiting.count + queue.postponed.count) {
        prepare();
        work(NULL);
        conclude();
    }
    if (!queue.snapshot)
        ledger_close(&queue.ledger);
}
