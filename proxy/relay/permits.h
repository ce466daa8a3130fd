/* Asks the supervisor for permission to send a request whose credential has a `rate`. The
 * supervisor counts such requests, so that the count is exact across workers and survives a reload.
 */
#pragma once

#include "proxy/policy/decide.h"

struct permit {
    struct node node;
    uint64_t id;
    size_t token_count;
    /* A wait of 0 is permission. Otherwise `index` is the verdict's entry that has to wait. */
    void (*answered)(struct permit *permit, millis wait, size_t index);
};

/* False if none is needed. */
bool permit_request(struct permit *permit, const struct policy *policy,
                    const struct verdict *verdict);
void permit_cancel(struct permit *permit); /* takes one that is not waiting */

/* An answer for a request that has ended is ignored. */
void permit_answer(uint64_t id, millis wait, size_t index);
