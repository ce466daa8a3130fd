#include "proxy/supervisor/jobs.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/capture.h"
#include "base/file.h"
#include "base/log.h"
#include "base/platform.h"
#include "base/thread.h"
#include "proxy/net/loop.h"

enum { LAST_MOMENT = 100 };

static struct {
    pthread_mutex_t lock; /* guards these lists, and every queue */
    struct list running, finished;
    int wake[2];
    struct watch woken;
} jobs = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void finish(struct job *job)
{
    list_append(&jobs.finished, &job->node);
    fd_write(jobs.wake[1], BYTES("!"));
}

static void *work(void *argument)
{
    struct job_queue *queue = argument;
    pthread_mutex_lock(&jobs.lock);
    for (struct job *job; (job = LIST_ITEM(queue->waiting.first, struct job, node));) {
        list_append(&jobs.running, &job->node);
        pthread_mutex_unlock(&jobs.lock);
        job->work(job);
        pthread_mutex_lock(&jobs.lock);
        finish(job);
    }
    queue->threads--;
    pthread_mutex_unlock(&jobs.lock);
    return NULL;
}

static struct job *take_finished(void)
{
    pthread_mutex_lock(&jobs.lock);
    struct job *job = LIST_ITEM(jobs.finished.first, struct job, node);
    if (job)
        list_remove(&job->node);
    pthread_mutex_unlock(&jobs.lock);
    return job;
}

void jobs_collect(void)
{
    for (struct job *job; (job = take_finished());)
        job->done(job);
}

static void on_woken(UNUSED void *owner)
{
    char marks[256];
    while (read(jobs.wake[0], marks, sizeof marks) > 0)
        ;
    jobs_collect();
}

void jobs_begin(void)
{
    if (!platform_pipe(jobs.wake, NONBLOCKING))
        log_fatal("cannot make a pipe");
    watch_init(&jobs.woken, WATCH_READ, jobs.wake[0], on_woken, NULL);
    watch_start(&jobs.woken);
}

static bool start_thread(struct job_queue *queue)
{
    pthread_t thread;
    return thread_start(&thread, work, queue) && pthread_detach(thread) == 0;
}

void job_start(struct job_queue *queue, struct job *job)
{
    pthread_mutex_lock(&jobs.lock);
    list_append(&queue->waiting, &job->node);
    if (queue->threads < queue->most_threads && start_thread(queue))
        queue->threads++;
    if (queue->threads == 0)
        finish(job);
    pthread_mutex_unlock(&jobs.lock);
}

struct disposal {
    struct job job;
    void (*discard)(void *thing);
    void *thing;
};

static void dispose(struct job *job)
{
    struct disposal *disposal = OWNER(job, struct disposal, job);
    if (disposal->thing)
        disposal->discard(disposal->thing);
    disposal->thing = NULL;
}

static void on_disposed(struct job *job)
{
    dispose(job);
    free(OWNER(job, struct disposal, job));
}

void job_discard(void (*discard)(void *thing), void *thing)
{
    static struct job_queue queue = {.most_threads = 16};
    struct disposal *disposal = NEW(struct disposal);
    *disposal = (struct disposal){{.work = dispose, on_disposed}, discard, thing};
    job_start(&queue, &disposal->job);
}

static void close_and_free(void *fd)
{
    release_fd(fd);
    free(fd);
}

void job_close(int fd)
{
    int *kept = NEW(int);
    *kept = fd;
    job_discard(close_and_free, kept);
}

bool job_cancel(struct job_queue *queue, struct job *job)
{
    pthread_mutex_lock(&jobs.lock);
    bool is_waiting = job->node.list == &queue->waiting;
    if (is_waiting)
        list_remove(&job->node);
    pthread_mutex_unlock(&jobs.lock);
    return is_waiting;
}

bool jobs_are_over(void)
{
    pthread_mutex_lock(&jobs.lock);
    bool are_over = jobs.running.count == 0;
    pthread_mutex_unlock(&jobs.lock);
    return are_over;
}

void jobs_end(void)
{
    capture_abandon_all();
    for (int i = 0; i < LAST_MOMENT && !jobs_are_over(); i++)
        clock_sleep(1);
    on_woken(NULL);
    watch_stop(&jobs.woken);
}
