/* Leave to use a credential that has a `rate`. The supervisor does the counting, so that it is
 * exact across workers, and outlives a worker and a reload. */
#pragma once

#include "proxy/policy/decide.h"

struct permit {
    struct node node;
    uint64_t number;
    size_t token_count;
    /* A wait of 0 is leave. Otherwise `index` is the verdict's entry that has to wait. */
    void (*answered)(struct permit *permit, millis wait, size_t index);
};

/* False if none is needed. */
bool permit_request(struct permit *permit, const struct policy *policy,
                    const struct verdict *verdict);
void permit_cancel(struct permit *permit); /* takes one that is not waiting */

/* Answers come in the order of asking. */
void permit_answer(millis wait, size_t index);
