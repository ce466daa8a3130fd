/* Work that blocks, done on other threads so that the supervisor's loop never waits for it. */
#pragma once

#include "base/list.h"

/* Jobs of one kind, which hold up no other kind. */
struct job_queue {
    size_t most_threads;
    size_t threads;
    struct list waiting;
};

struct job {
    struct node node;
    void (*work)(struct job *job); /* on a thread */
    void (*done)(struct job *job); /* then on the loop; it frees the job */
};

void jobs_begin(void);

/* If no thread can be started, `done` comes without `work`. */
void job_start(struct job_queue *queue, struct job *job);

/* For what is slow to free, close or delete: calls `discard` on a thread. */
void job_discard(void (*discard)(void *thing), void *thing);
void job_close(int fd);

/* Takes back a job that no thread has begun, and says whether it did. */
bool job_cancel(struct job_queue *queue, struct job *job);

/* Calls `done` for those that have finished, as the loop would. */
void jobs_collect(void);

/* Gives running jobs a moment. Those that are stuck are left to the process's exit. */
void jobs_end(void);
bool jobs_are_over(void);
