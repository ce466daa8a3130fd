/* Upstream connections, shared by the exchanges that go to one destination. */
#pragma once

#include "proxy/net/loop.h"
#include "proxy/net/stream.h"
#include "proxy/policy/destination.h"
#include "proxy/relay/side.h"

/* An exchange's place in the queue for a connection. */
struct pool_waiter {
    struct node node;
    struct origin *origin;
    bool is_repeatable; /* so a connection that turns out to be dead does no harm */
    struct bytes line;  /* as in connector_start(); read only by pool_request() */
    void (*served)(struct pool_waiter *waiter, struct side *upstream);
    void (*refused)(struct pool_waiter *waiter, const struct refusal *refusal);
};

/* May serve the waiter before it returns. */
void pool_request(struct pool_waiter *waiter, const struct destination *to);
void pool_cancel(struct pool_waiter *waiter); /* takes one that is not waiting */

/* A client has begun its handshake. If an earlier request has reached that destination under the
 * present rules, and no connection to it is left, one is made meanwhile. */
void pool_expect(const struct destination *to);

/* No present connection gets another exchange. */
void pool_retire(void);
void pool_close(void);

/* The rest is for the protocols. Each embeds this in its connections. */
struct upstream {
    const struct upstream_ops *ops;
    struct origin *origin;
    struct node node;      /* among its origin's connections */
    struct node idle_node; /* among all the idle ones */
    struct timer idle_timer;
    bool is_reused;
};

struct upstream_ops {
    /* A side for one more exchange; or NULL, having closed a connection that was dead. */
    struct side *(*open)(struct upstream *upstream, bool is_repeatable);
    void (*close)(struct upstream *upstream);
};

enum upstream_load {
    UPSTREAM_IDLE,
    UPSTREAM_HAS_ROOM,
    UPSTREAM_FULL,
    UPSTREAM_STARTING,  /* full, but about to have room, so nobody need dial */
    UPSTREAM_FINISHING, /* it has no exchange and takes none, but may have output left */
};

/* An idle connection may be closed, but not before this returns. */
void pool_report(struct upstream *upstream, enum upstream_load load);

/* Called by a connection as it closes. */
void pool_forget(struct upstream *upstream);

struct upstream *upstream_h1_open(struct stream *stream);
struct upstream *upstream_h2_open(struct stream *stream);
