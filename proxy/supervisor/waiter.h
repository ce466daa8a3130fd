/* A callback for the end of work that the supervisor finishes later, such as a reload. */
#pragma once

#include "base/error.h"
#include "base/list.h"

struct waiter {
    struct node node; /* in the work's list; list_remove() cancels the wait */
    void (*done)(struct waiter *waiter, const struct error *error); /* NULL if it succeeded */
};

static inline void waiters_add(struct list *waiters, struct waiter *waiter)
{
    if (waiter)
        list_append(waiters, &waiter->node);
}

static inline void waiters_tell(struct list *waiters, const struct error *error)
{
    for (struct waiter *waiter; (waiter = LIST_ITEM(waiters->first, struct waiter, node));) {
        list_remove(&waiter->node);
        waiter->done(waiter, error);
    }
}
