/* What the supervisor does for a worker that asks. A worker may have been subverted, so nothing
 * that it says is trusted, and all that it can ask for is rationed. Private to the crew. */
#pragma once

#include "base/host.h"
#include "proxy/supervisor/worker_pool.h"
#include "proxy/net/channel.h"

struct worker {
    struct node node;
    pid_t pid; /* 0 once it is reaped */
    struct channel *channel;
    bool has_told_confinement;
    struct post *post;
    millis started;
    bool is_leaving;
    struct timer last_chance;

    uint64_t policy_sent, policy_confirmed;
    unsigned unanswered_pings;

    struct host wanted_leaf; /* one at a time */
    millis leaf_debt;        /* when its leaves will have been paid for */
    struct timer leaf_timer;
};

void requests_begin(struct worker *worker);

/* False for a message that no honest worker sends. */
MUST_CHECK bool requests_serve(struct worker *worker, struct message *message);

/* Its channel has closed. */
void requests_end(struct worker *worker);
