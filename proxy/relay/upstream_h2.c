/* An HTTP/2 connection to an upstream, which a worker's exchanges share. */
#include "proxy/relay/exchange.h"
#include "proxy/relay/h2_side.h"
#include "proxy/relay/pool.h"
#include "proxy/relay/relay.h"

#define PROBE_TIME SECONDS(2)

struct h2_upstream {
    struct upstream upstream;
    struct stream *stream;
    struct h2 *h2;
    struct task pump;
    size_t exchanges;
    enum upstream_load load;
    bool is_silent; /* since its latest request */
    struct timer probe;
};

static void close_upstream(struct upstream *upstream)
{
    struct h2_upstream *connection = OWNER(upstream, struct h2_upstream, upstream);
    pool_forget(upstream);
    h2_go_away(connection->h2);
    if (connection->exchanges == 0)
        h2_pump(connection->h2, connection->stream);

    h2_free(connection->h2);
    task_cancel(&connection->pump);
    timer_stop(&connection->probe);
    stream_close(connection->stream);
    loop_free_later(connection);
}

static enum upstream_load load_of(const struct h2_upstream *connection)
{
    size_t streams = h2_stream_count(connection->h2), limit = h2_stream_limit(connection->h2);
    if (timer_is_set(&connection->probe))
        return UPSTREAM_STARTING;
    if (streams && !connection->exchanges)
        return UPSTREAM_FINISHING;
    if (streams < limit)
        return streams ? UPSTREAM_HAS_ROOM : UPSTREAM_IDLE;
    if (limit && !h2_knows_peer(connection->h2))
        return UPSTREAM_STARTING;
    return connection->exchanges ? UPSTREAM_FULL : UPSTREAM_FINISHING;
}

static void report(struct h2_upstream *connection)
{
    enum upstream_load load = load_of(connection);
    if (load != connection->load)
        pool_report(&connection->upstream, connection->load = load);
}

static void pump(void *owner)
{
    struct h2_upstream *connection = owner;
    h2_pump(connection->h2, connection->stream);
    if (h2_is_over(connection->h2))
        close_upstream(&connection->upstream);
    else
        report(connection);
}

static void on_output(void *owner)
{
    task_schedule(&((struct h2_upstream *)owner)->pump);
}

/* A request that is given up unanswered may have gone down a connection that a NAT or a sleep has
 * killed, and so would every retry. So new requests wait until the upstream has shown life. */
static void probe(struct h2_upstream *connection)
{
    if (!connection->is_silent || timer_is_set(&connection->probe))
        return;
    h2_probe(connection->h2);
    timer_set(&connection->probe, PROBE_TIME);
}

static void on_probe_unanswered(void *owner)
{
    h2_go_away(((struct h2_upstream *)owner)->h2);
}

static void release(struct side *released)
{
    struct h2_side *side = OWNER(released, struct h2_side, side);
    struct h2_upstream *connection = side->connection;
    connection->exchanges--;
    connection->upstream.is_reused |= side->has_begun;
    if (!side->stream.has_ended || side->stream.sending != H2_ENDING)
        h2_abort(&side->stream);
    if (side->stream.h2 && !side->has_begun)
        probe(connection);
    on_output(connection);
}

static void on_head(struct h2_stream *stream, const struct head *head)
{
    h2_side_of(stream)->has_begun = true;
    exchange_head(&h2_side_of(stream)->side, head);
}

static void on_flawed(struct h2_stream *stream, struct flaw flaw)
{
    exchange_upstream_failed(&h2_side_of(stream)->side, UPSTREAM_BROKE, flaw.what);
}

static void on_closed(struct h2_stream *stream, enum h2_closing how)
{
    struct h2_side *side = h2_side_of(stream);
    struct h2_upstream *connection = side->connection;
    bool was_stale = how == H2_LOST && connection->upstream.is_reused && !side->has_begun;

    if (how == H2_REFUSED)
        exchange_upstream_failed(&side->side, UPSTREAM_DECLINED, "it turned the request away");
    else
        exchange_upstream_failed(&side->side, was_stale ? UPSTREAM_WAS_STALE : UPSTREAM_BROKE,
                                 how == H2_LOST ? "its HTTP/2 connection ended"
                                                : "its HTTP/2 stream was reset or malformed");
    on_output(connection);
    loop_free_later(side);
}

static struct side *open_side(struct upstream *upstream, UNUSED bool is_repeatable)
{
    static const struct side_ops ops = {h2_side_head, h2_side_data, h2_side_end, h2_side_resume,
                                        release};
    struct h2_upstream *connection = OWNER(upstream, struct h2_upstream, upstream);
    struct h2_side *side = NULL;

    /* A GOAWAY may have come since the pool last heard. */
    if (!timer_is_set(&connection->probe) &&
        h2_stream_count(connection->h2) < h2_stream_limit(connection->h2)) {
        side = h2_side_new(&ops, connection);
        h2_open_stream(connection->h2, &side->stream);
        connection->exchanges++;
        connection->is_silent = true;
    }
    report(connection);
    return side ? &side->side : NULL;
}

static size_t on_data(void *owner, struct bytes data)
{
    struct h2_upstream *connection = owner;
    connection->is_silent = false;
    timer_stop(&connection->probe);
    return h2_receive_frame(connection->h2, data);
}

static void on_drained(void *owner)
{
    h2_pump_again(&((struct h2_upstream *)owner)->pump);
}

static void on_ended(void *owner, UNUSED enum stream_end how)
{
    close_upstream(&((struct h2_upstream *)owner)->upstream);
}

struct upstream *upstream_h2_open(struct stream *stream)
{
    static const struct upstream_ops ops = {open_side, close_upstream};
    static const struct stream_events stream_events = {on_data, on_ended, .drained = on_drained};
    static const struct h2_events events = {
        NULL,      on_head,  on_flawed, h2_side_on_data, h2_side_on_end, h2_side_on_drained,
        on_closed, on_output};

    struct h2_upstream *connection = NEW(struct h2_upstream);
    connection->upstream.ops = &ops;
    connection->stream = stream;
    connection->load = UPSTREAM_IDLE;
    connection->pump = TASK(pump, connection);
    timer_init(&connection->probe, on_probe_unanswered, connection);
    connection->h2 = h2_new(false, relay_limits()->head_bytes, &events, connection);
    stream_hand_to(stream, &stream_events, connection);
    return &connection->upstream;
}
