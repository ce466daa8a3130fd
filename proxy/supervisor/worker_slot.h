/* The supervisor's record of a worker, and of the job that the worker does. */
#pragma once

#include "base/host.h"
#include "base/table.h"
#include "ca/authority.h"
#include "proxy/net/channel.h"
#include "proxy/net/loop.h"
#include "proxy/supervisor/resolver.h"
#include "state/sandbox_spec.h"

struct worker;

struct quota {
    millis renewal;
    unsigned used;
};

/* What keeps a sandbox from pestering its user. */
struct asking {
    struct strvec refused, noticed; /* hosts that the user said no to, or was told of */
    struct quota questions, notices;
    struct list approvals; /* hosts that it may dial for a moment, after a "once" */
};

struct log_allowance {
    millis debt; /* when what it has written will have been paid for */
    size_t dropped;
};

/* A job that always has a worker: one sandbox's link, or a share of the shared listener. */
struct worker_slot {
    const char *holder;        /* whose tokens it serves, and its name in the audit log */
    struct sandbox_spec *spec; /* a sandbox's; NULL for the shared listener */
    struct worker *worker;
    bool linked;
    struct strvec refusals; /* as in refusal_list.h */
    struct asking asking;

    /* Here, so that a worker gains no look-ups and no room in the log by dying. */
    struct resolver resolver;
    struct log_allowance log;
    struct policy *policy; /* the broker's own reading of its rules, made when it is needed */

    /* Sends a new worker the slot's sockets. */
    void (*send_sockets)(struct worker_slot *slot);

    /* Optional. The slot was closed, and its worker has handed in its last records. */
    void (*closed)(struct worker_slot *slot);

    struct timer refill;
};

struct worker {
    struct node node;
    pid_t pid; /* 0 once it is reaped */
    struct channel *channel;
    bool has_told_confinement;
    struct worker_slot *slot;
    millis started;
    bool is_leaving;
    struct timer last_chance;

    uint64_t policy_sent, policy_confirmed;
    unsigned unanswered_pings;

    struct list permits; /* that it has asked for, or has not charged yet */
    struct table permits_by_id;

    struct list connections; /* that the broker is making */

    int journal;
    struct table unreported; /* hosts that it had dialled, and has recorded no request for yet */
    struct list unreported_list;

    int errors; /* its standard error */
    struct watch errors_readable;
    struct buf error_line;

    struct authority *authority; /* its sandbox's own CA, made when it is needed */
    EVP_PKEY *leaf_key;
    struct host wanted_leaf; /* one at a time */
    millis leaf_debt;        /* when its leaves will have been paid for */
    struct timer leaf_timer;
};
