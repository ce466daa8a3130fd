#include "proxy/net/loop.h"

#include <stdlib.h>
#include <time.h>

#include "base/log.h"
#include "base/wipe.h"

enum { SMALLEST_BATCH = 32 }; /* of the events that libevent takes from the kernel at once */
enum { TURN_MICROSECONDS = 1000 };

static struct {
    struct event_base *base;
    bool stopping;
    unsigned wakes;
    int batch;         /* how many watches were ready in this wake-up */
    int64_t turn_ends; /* 0 outside loop_run() */
    struct list ready; /* the watches and timers of this wake-up that have not run yet */
    struct list tasks, deferred;
    void **dead;
    size_t dead_count, dead_capacity;
} loop;

void loop_begin(void)
{
    struct event_config *config = must(event_config_new());
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    loop.base = event_base_new_with_config(config);
    event_config_free(config);
    if (!loop.base || event_get_struct_event_size() > sizeof(struct event_space))
        log_fatal("cannot make an event loop");
}

static int64_t microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void begin_turn(void)
{
    loop.turn_ends = microseconds() + TURN_MICROSECONDS;
}

bool loop_turn_is_over(void)
{
    return loop.turn_ends && microseconds() >= loop.turn_ends;
}

static void run_first(struct list *tasks)
{
    struct task *task = OWNER(tasks->first, struct task, node);
    list_remove(&task->node);
    task->run(task->owner);
}

static void settle(void)
{
    while (loop.tasks.first)
        run_first(&loop.tasks);
    while (loop.dead_count)
        free(loop.dead[--loop.dead_count]);
}

/* Tasks share a turn, since they can schedule each other without end. */
static void run_tasks(void)
{
    begin_turn();
    settle();
    if (!loop.deferred.first)
        return;

    begin_turn();
    do {
        run_first(&loop.deferred);
        settle();
    } while (loop.deferred.first && !loop_turn_is_over());
}

void loop_run(void)
{
    for (run_tasks(); !loop.stopping; run_tasks()) {
        wipe_stack_and_registers();
        loop.wakes++;
        loop.batch = 0;
        if (event_base_loop(loop.base, EVLOOP_ONCE | (loop.deferred.first ? EVLOOP_NONBLOCK : 0)))
            log_fatal("the event loop failed");
        while (loop.ready.first) {
            begin_turn();
            run_first(&loop.ready);
        }
    }
    loop.stopping = false;
    loop.turn_ends = 0;
}

void loop_stop(void)
{
    loop.stopping = true;
}

void loop_end(void)
{
    settle();
    event_base_free(loop.base);
    free(loop.dead);
    memset(&loop, 0, sizeof loop);
}

void loop_free_later(void *memory)
{
    if (loop.dead_count == loop.dead_capacity) {
        loop.dead_capacity = size_max(64, 2 * loop.dead_capacity);
        loop.dead = reallocate(loop.dead, loop.dead_capacity, sizeof(void *));
    }
    loop.dead[loop.dead_count++] = memory;
}

static struct event *event_in(struct event_space *space)
{
    return (struct event *)space->words;
}

/* libevent's callbacks only list what is ready. So by the time that the first of them runs, we know
 * of every watch whether it is in this wake-up. */
static void on_ready(UNUSED int source, UNUSED short what, void *argument)
{
    struct watch *watch = argument;
    watch->last_wake = loop.wakes;
    loop.batch++;
    list_append(&loop.ready, &watch->dispatch.node);
}

void watch_init(struct watch *watch, enum watch_kind kind, int source, callback *ready, void *owner)
{
    *watch = (struct watch){.dispatch = TASK(ready, owner)};
    event_assign(event_in(&watch->event), loop.base, source, (short)(kind | EV_PERSIST), on_ready,
                 watch);
}

void watch_start(struct watch *watch)
{
    if (watch->started)
        return;
    if (event_add(event_in(&watch->event), NULL) != 0)
        log_fatal("cannot watch a descriptor");
    watch->started = true;
    watch->last_wake = loop.wakes;
}

void watch_stop(struct watch *watch)
{
    list_remove(&watch->dispatch.node);
    if (watch->started)
        event_del(event_in(&watch->event));
    watch->started = false;
}

/* A full batch may have left out descriptors that were ready. */
bool watch_was_quiet(const struct watch *watch)
{
    return watch->started && loop.batch < SMALLEST_BATCH && watch->last_wake != loop.wakes;
}

static void arm(struct timer *timer, millis from_now)
{
    timer->armed_for = timer->deadline;
    list_remove(&timer->dispatch.node);
    if (event_add(event_in(&timer->event),
                  &(struct timeval){from_now / 1000, from_now % 1000 * 1000}) != 0)
        must(NULL);
}

static void expire(void *argument)
{
    struct timer *timer = argument;
    millis left = timer->deadline - clock_steady();
    if (left > 0) {
        arm(timer, left);
        return;
    }
    timer->deadline = timer->armed_for = 0;
    timer->expired(timer->owner);
}

static void on_timer(UNUSED int source, UNUSED short what, void *argument)
{
    struct timer *timer = argument;
    list_append(&loop.ready, &timer->dispatch.node);
}

void timer_init(struct timer *timer, callback *expired, void *owner)
{
    *timer = (struct timer){.dispatch = TASK(expire, timer), .expired = expired, .owner = owner};
    event_assign(event_in(&timer->event), loop.base, -1, 0, on_timer, timer);
}

void timer_set(struct timer *timer, millis from_now)
{
    timer->deadline = clock_steady() + from_now;
    if (!timer_is_set(timer) || timer->deadline < timer->armed_for)
        arm(timer, from_now);
}

void timer_stop(struct timer *timer)
{
    list_remove(&timer->dispatch.node);
    if (timer_is_set(timer))
        event_del(event_in(&timer->event));
    timer->deadline = timer->armed_for = 0;
}

void task_schedule(struct task *task)
{
    if (!task->node.list)
        list_append(&loop.tasks, &task->node);
}

void task_defer(struct task *task)
{
    if (task->node.list != &loop.deferred)
        list_append(&loop.deferred, &task->node);
}

void task_cancel(struct task *task)
{
    list_remove(&task->node);
}
