/* Asks the supervisor for permission to send a request that is under a rate or a budget. The ledger
 * counts those, so that the count is exact across workers and replicas. */
#pragma once

#include "proxy/meter/cost.h"
#include "proxy/policy/decide.h"

struct permit {
    struct node node;
    uint64_t id;
    void (*answered)(struct permit *permit, const struct refusal *refusal); /* NULL grants it */
};

struct permit_request {
    const struct verdict *verdict;
    bool counts_for_rates;
    const struct cost
        *reservation; /* or NULL; the permit's id then has to be charged, come what may */
};

bool verdict_has_rate(const struct verdict *verdict, const struct policy *policy);

void permit_ask(struct permit *permit, const struct permit_request *request);
void permit_cancel(struct permit *permit); /* takes one that is not waiting */

/* For another kind of question, which the caller then asks by the permit's id. */
void permit_await(struct permit *permit);

/* An answer for a request that has ended is ignored. */
void permit_answer(uint64_t id, const struct refusal *refusal);
