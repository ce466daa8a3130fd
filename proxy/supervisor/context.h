/* What all of the supervisor's modules share. Only its event loop's thread changes it. */
#pragma once

#include "proxy/loader/snapshot.h"
#include "proxy/net/dial.h"
#include "proxy/net/loop.h"
#include "tokens/store/store.h"

/* With a worker's allowance for exiting, this keeps a stop within five seconds. */
#define DRAIN_TIME ((millis)4500)

extern struct supervisor {
    struct variables shell;
    struct snapshot *snapshot;
    struct authority *authority;
    struct token_store *tokens;
    struct addresses listeners; /* the shared listener's, as they are bound */
    struct task progress;
    bool is_serving, stopping;
} supervisor;

/* Something happened that somebody may be waiting for. */
static inline void supervisor_note_progress(void)
{
    task_schedule(&supervisor.progress);
}
