#include "proxy/relay/pool.h"

#include "base/table.h"
#include "proxy/net/tls.h"
#include "proxy/relay/connector.h"
#include "proxy/relay/relay.h"

/* An HTTP/1.1 server may close just as we send, and many load balancers do so after a minute.
 * HTTP/2 says which requests it has not begun. */
#define IDLE_TIME             SECONDS(55)
#define MULTIPLEXED_IDLE_TIME MINUTES(3)

#define DORMANT_TIME  MINUTES(30)
#define EXPECTED_TIME SECONDS(1) /* shorter than the broker's patience for a record */

enum { MOST_IDLE = 256, MOST_DORMANT = 32 };

/* So that a host which does not answer leaves the broker's places to the others. */
enum { MOST_ATTEMPTS = MOST_OPEN_CONNECTION_REQUESTS / 8 };

/* A destination. It exists while anything refers to it. One that TLS has reached is then dormant
 * for a while, so that its next connection comes sooner. */
struct origin {
    struct node node;
    struct destination to;
    struct buf key, line;
    bool is_retired;
    bool may_multiplex; /* so that one attempt may do for all who wait */
    struct list waiters, attempts, available, busy, starting;
    struct task dispatch;

    struct tls_resumption resumption;
    bool is_known, is_expected; /* it was reached; a client is about to send it a request */
    struct node dormant_node;
    struct timer dormancy, expectation;
};

struct attempt {
    struct node node;
    struct origin *origin;
    struct connector *connector;
};

static struct {
    struct table by_key; /* those that are not retired */
    struct list origins, idle, dormant;
} pool;

static void attempt_end(struct attempt *attempt)
{
    list_remove(&attempt->node);
    loop_free_later(attempt);
}

static void cancel_attempts(struct origin *origin, size_t kept)
{
    while (origin->attempts.count > kept) {
        struct attempt *attempt = OWNER(origin->attempts.last, struct attempt, node);
        connector_cancel(attempt->connector);
        attempt_end(attempt);
    }
}

static void retire(struct origin *origin)
{
    if (!origin->is_retired)
        table_remove(&pool.by_key, buf_view(&origin->key));
    origin->is_retired = true;
    origin->is_expected = false;
}

/* No request has followed, and a connection without a record would look like a subverted worker's.
 */
static void record_early_dial(void *owner)
{
    struct origin *origin = owner;
    AUTO_BUF host = {0};
    timer_stop(&origin->expectation);
    policy_mask(relay.policy, bytes_of(origin->to.host.name), &host);
    relay.hooks->audit(&(struct audit_record){clock_wall(), .method = BYTES("CONNECT"),
                                              buf_view(&host), .port = origin->to.host.port});
}

static void origin_free(struct origin *origin)
{
    retire(origin);
    list_remove(&origin->node);
    list_remove(&origin->dormant_node);
    timer_stop(&origin->dormancy);
    if (timer_is_set(&origin->expectation))
        record_early_dial(origin);
    task_cancel(&origin->dispatch);
    tls_resumption_free(&origin->resumption);
    buf_free(&origin->key);
    buf_free(&origin->line);
    loop_free_later(origin);
}

static struct pool_waiter *next_waiter(struct origin *origin)
{
    return LIST_ITEM(origin->waiters.first, struct pool_waiter, node);
}

/* The connection that was used last is the least likely to have been closed. */
static void serve_waiters(struct origin *origin)
{
    for (struct pool_waiter *waiter; (waiter = next_waiter(origin)) && origin->available.last;) {
        struct upstream *upstream = OWNER(origin->available.last, struct upstream, node);
        struct side *side = upstream->ops->open(upstream, waiter->is_repeatable);
        if (side) {
            list_remove(&waiter->node);
            waiter->served(waiter, side);
        }
    }
}

static void on_idle_too_long(void *owner)
{
    struct upstream *upstream = owner;
    upstream->ops->close(upstream);
}

static void on_connected(void *owner, struct stream *stream, const struct refusal *refusal)
{
    struct origin *origin = ((struct attempt *)owner)->origin;
    attempt_end(owner);
    task_schedule(&origin->dispatch);
    origin->is_expected = false;
    origin->is_known = stream && origin->to.secure && !origin->to.is_approved;

    if (stream) {
        tls_resumption_follow(&origin->resumption, stream_tls(stream));
        origin->may_multiplex =
            tls_chose_h2(stream_tls(stream)) || origin->to.protocol == UPSTREAM_H2C;
        struct upstream *upstream =
            (origin->may_multiplex ? upstream_h2_open : upstream_h1_open)(stream);
        upstream->origin = origin;
        upstream->is_reused = !origin->waiters.count; /* it may be closed before its first use */
        timer_init(&upstream->idle_timer, on_idle_too_long, upstream);
        pool_report(upstream, UPSTREAM_IDLE);
        serve_waiters(origin);
        return;
    }

    /* Those for whom no other attempt is under way share this one's fate. */
    tls_resumption_free(&origin->resumption);
    while (origin->waiters.count > origin->attempts.count) {
        struct pool_waiter *waiter = next_waiter(origin);
        list_remove(&waiter->node);
        waiter->refused(waiter, refusal);
    }
}

static void on_dormant_too_long(void *origin)
{
    origin_free(origin);
}

static void put_to_rest(struct origin *origin)
{
    if (origin->is_retired || !origin->is_known) {
        origin_free(origin);
        return;
    }
    list_append(&pool.dormant, &origin->dormant_node);
    timer_set(&origin->dormancy, DORMANT_TIME);
    if (pool.dormant.count > MOST_DORMANT)
        origin_free(OWNER(pool.dormant.first, struct origin, dormant_node));
}

static struct origin *wake(struct origin *origin)
{
    list_remove(&origin->dormant_node);
    timer_stop(&origin->dormancy);
    return origin;
}

static void dispatch(void *owner)
{
    struct origin *origin = owner;
    serve_waiters(origin);

    size_t wanted = size_min(size_max(origin->waiters.count, origin->is_expected), MOST_ATTEMPTS);
    if (origin->may_multiplex)
        wanted = size_min(wanted, origin->starting.count == 0);
    /* One whose waiter has found another connection would soon be wanted again. */
    if (origin->is_retired || !(origin->available.count || origin->busy.count))
        cancel_attempts(origin, wanted);
    while (origin->attempts.count < wanted) {
        struct attempt *attempt = NEW(struct attempt);
        attempt->origin = origin;
        attempt->connector = connector_start(&origin->to, buf_view(&origin->line),
                                             &origin->resumption, on_connected, attempt);
        list_append(&origin->attempts, &attempt->node);
    }

    if (origin->is_retired)
        LIST_EACH (struct upstream, upstream, &origin->available, node)
            if (upstream->idle_node.list)
                upstream->ops->close(upstream);
    if (!origin->waiters.count && !origin->attempts.count && !origin->available.count &&
        !origin->busy.count && !origin->starting.count)
        put_to_rest(origin);
}

static void add_key(const struct destination *to, struct buf *key)
{
    buf_add_number(key, 2, to->host.port);
    buf_add_byte(key, to->secure);
    buf_add_byte(key, (int)to->protocol);
    buf_add_byte(key, to->via_parent);
    buf_add_text(key, to->host.name);
}

static struct origin *origin_for(const struct destination *to)
{
    AUTO_BUF key = {0};
    add_key(to, &key);
    struct origin *origin = table_get(&pool.by_key, buf_view(&key));
    if (origin)
        return wake(origin);

    origin = NEW(struct origin);
    origin->to = *to;
    origin->key = buf_take(&key);
    origin->may_multiplex =
        to->protocol == UPSTREAM_H2C || (to->protocol == UPSTREAM_HTTP && to->secure);
    origin->dispatch = TASK(dispatch, origin);
    timer_init(&origin->dormancy, on_dormant_too_long, origin);
    timer_init(&origin->expectation, record_early_dial, origin);
    table_add(&pool.by_key, buf_view(&origin->key), origin);
    list_append(&pool.origins, &origin->node);
    return origin;
}

void pool_request(struct pool_waiter *waiter, const struct destination *to)
{
    struct origin *origin = waiter->origin = origin_for(to);
    if (waiter->line.len) { /* its connection is for it alone */
        origin->line.care = BUF_WIPED;
        buf_add(&origin->line, waiter->line);
        retire(origin);
    }
    timer_stop(&origin->expectation);
    list_append(&origin->waiters, &waiter->node);
    if (origin->waiters.count == 1)
        serve_waiters(origin);
    if (origin->waiters.count)
        task_schedule(&origin->dispatch);
}

void pool_expect(const struct destination *to)
{
    AUTO_BUF key = {0};
    add_key(to, &key);
    struct origin *origin = table_get(&pool.by_key, buf_view(&key));
    if (!origin || !origin->dormant_node.list)
        return;
    wake(origin)->is_expected = true;
    timer_set(&origin->expectation, EXPECTED_TIME);
    task_schedule(&origin->dispatch);
}

void pool_cancel(struct pool_waiter *waiter)
{
    if (!waiter->node.list)
        return;
    list_remove(&waiter->node);
    task_schedule(&waiter->origin->dispatch);
}

void pool_report(struct upstream *upstream, enum upstream_load load)
{
    struct origin *origin = upstream->origin;
    bool has_room = load == UPSTREAM_IDLE || load == UPSTREAM_HAS_ROOM;
    list_append(has_room                    ? &origin->available
                : load == UPSTREAM_STARTING ? &origin->starting
                                            : &origin->busy,
                &upstream->node);
    if (origin->waiters.count || origin->is_retired)
        task_schedule(&origin->dispatch);

    if (load == UPSTREAM_HAS_ROOM || load == UPSTREAM_FULL)
        timer_stop(&upstream->idle_timer);
    else
        timer_set(&upstream->idle_timer, load == UPSTREAM_IDLE && origin->may_multiplex
                                             ? MULTIPLEXED_IDLE_TIME
                                             : IDLE_TIME);

    list_remove(&upstream->idle_node);
    if (load == UPSTREAM_IDLE)
        list_append(&pool.idle, &upstream->idle_node);
    if (pool.idle.count > MOST_IDLE) {
        struct upstream *oldest = OWNER(pool.idle.first, struct upstream, idle_node);
        list_remove(&oldest->idle_node);
        timer_set(&oldest->idle_timer, 0);
    }
}

void pool_forget(struct upstream *upstream)
{
    list_remove(&upstream->node);
    list_remove(&upstream->idle_node);
    timer_stop(&upstream->idle_timer);
    task_schedule(&upstream->origin->dispatch);
}

void pool_retire(void)
{
    LIST_EACH (struct origin, origin, &pool.origins, node) {
        retire(origin);
        task_schedule(&origin->dispatch);
    }
}

void pool_close(void)
{
    LIST_EACH (struct origin, origin, &pool.origins, node) {
        cancel_attempts(origin, 0);
        struct list *lists[] = {&origin->available, &origin->busy, &origin->starting};
        for (size_t i = 0; i < COUNT(lists); i++)
            LIST_EACH (struct upstream, upstream, lists[i], node)
                upstream->ops->close(upstream);
        origin_free(origin);
    }
    table_free(&pool.by_key);
}
