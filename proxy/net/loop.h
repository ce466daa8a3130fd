/* The process's one event loop, over libevent.
 *
 * Watches, timers and tasks are embedded in their owners. A zeroed one may be stopped. Tasks run
 * once the callbacks of a wake-up have all returned, and only then is closed memory freed: so a
 * callback may close any object, its own included, and its callers may still look at it.
 *
 * Each callback has a turn of about a millisecond. Work whose size a peer chooses is done in small
 * steps, and what is left when the turn is over is deferred. All deferred tasks together get one
 * turn in each wake-up, so others wait no longer when there are more of them. */
#pragma once

#include <event2/event.h>

#include "base/clock.h"
#include "base/list.h"

typedef void callback(void *owner);

void loop_begin(void);
void loop_run(void); /* until loop_stop() */
void loop_stop(void);
void loop_end(void);

void loop_free_later(void *memory);

bool loop_turn_is_over(void); /* never outside loop_run() */

struct task {
    struct node node;
    callback *run;
    void *owner;
};

/* Room for a libevent event, whose layout is private. loop_begin() checks that it is enough. */
struct event_space {
    uint64_t words[17];
};

struct watch {
    struct event_space event;
    struct task dispatch;
    bool started;
    unsigned last_wake; /* in which it was started or was ready */
};

enum watch_kind { WATCH_READ = EV_READ, WATCH_WRITE = EV_WRITE, WATCH_SIGNAL = EV_SIGNAL };

/* Level-triggered. `source` is a descriptor, or a signal's number. */
void watch_init(struct watch *watch, enum watch_kind kind, int source, callback *ready,
                void *owner);
void watch_start(struct watch *watch);
void watch_stop(struct watch *watch);

/* Whether the kernel was asked about it for this very wake-up, and had nothing to report. */
bool watch_was_quiet(const struct watch *watch);

struct timer {
    struct event_space event;
    struct task dispatch;
    callback *expired;
    void *owner;
    millis deadline, armed_for; /* 0 when stopped */
};

void timer_init(struct timer *timer, callback *expired, void *owner);

/* Putting a deadline off costs next to nothing, so it may be done for every read. */
void timer_set(struct timer *timer, millis from_now);
void timer_stop(struct timer *timer);

static inline bool timer_is_set(const struct timer *timer)
{
    return timer->armed_for != 0;
}

#define TASK(function, its_owner) ((struct task){.run = (function), .owner = (its_owner)})

/* A task that is already scheduled or deferred stays where it is, and runs once. */
void task_schedule(struct task *task);

/* Runs it after the tasks that were deferred before it, in this wake-up or a later one. */
void task_defer(struct task *task);
void task_cancel(struct task *task);
