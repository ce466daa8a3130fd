/* An HTTP/1.1 connection to an upstream: one exchange at a time. A tunnel, or a WebSocket after its
 * handshake, is one whose bodies have no framing and end with the connection. */
#include "proxy/http/h1.h"
#include "proxy/relay/exchange.h"
#include "proxy/relay/h1_side.h"
#include "proxy/relay/pool.h"
#include "proxy/relay/relay.h"

struct h1_upstream {
    struct upstream upstream;
    struct side side;
    struct stream *stream;
    struct h1_parser parser;
    struct h1_framing framing;
    bool request_ended, response_begun, response_ended, is_last;
    bool may_upgrade, is_raw;
};

static struct h1_upstream *from_side(struct side *side)
{
    return OWNER(side, struct h1_upstream, side);
}

static void close_upstream(struct upstream *upstream)
{
    struct h1_upstream *h1 = OWNER(upstream, struct h1_upstream, upstream);
    pool_forget(upstream);
    stream_close(h1->stream);
    loop_free_later(h1);
}

/* The exchange answers by releasing this side, which closes the connection. */
static void fail_exchange(struct h1_upstream *h1, enum upstream_failure failure, const char *cause)
{
    h1->is_last = true;
    exchange_upstream_failed(&h1->side, failure, cause);
}

static void go_raw(struct h1_upstream *h1)
{
    h1->is_raw = h1->is_last = true;
    h1->request_ended = false;
    h1->framing = (struct h1_framing){0};
    h1->parser.state = H1_UNTIL_CLOSE;
}

static void on_head(struct h1_upstream *h1, const struct h1_event *event)
{
    if (event->head.status == 101 && !(h1->may_upgrade && event->head.upgrades)) {
        fail_exchange(h1, UPSTREAM_BROKE, "it switched protocols unasked");
        return;
    }
    if (event->head.status == 101)
        go_raw(h1);
    h1->is_last |= event->is_last;
    exchange_head(&h1->side, &event->head);
}

static size_t on_data(void *owner, struct bytes data)
{
    struct h1_upstream *h1 = owner;
    struct bytes rest = data;
    struct h1_event event;

    /* Bytes that answer nothing could pass for the answer to the next request. */
    if (!h1->side.exchange) {
        close_upstream(&h1->upstream);
        return data.len;
    }
    if (h1->response_ended) {
        fail_exchange(h1, UPSTREAM_BROKE, "it sent more than one response");
        return data.len;
    }

    h1->response_begun = true;
    while (h1->side.exchange && !h1->response_ended && !stream_should_yield(data, rest)) {
        switch (h1_parse(&h1->parser, &rest, &event)) {
        case H1_MORE:
            return data.len - rest.len;
        case H1_HEAD:
            on_head(h1, &event);
            break;
        case H1_DATA:
            if (exchange_data(&h1->side, event.data) == FLOW_WAIT)
                stream_pause(h1->stream);
            break;
        case H1_END:
            h1->response_ended = true;
            h1->is_last |= rest.len > 0;
            exchange_end(&h1->side, &event.trailers);
            break;
        case H1_FLAW:
            fail_exchange(h1, UPSTREAM_BROKE, event.flaw.what);
        }
    }
    return data.len - rest.len;
}

static void on_ended(void *owner, enum stream_end how)
{
    struct h1_upstream *h1 = owner;
    h1->is_last = true;
    if (!h1->side.exchange) {
        close_upstream(&h1->upstream);
        return;
    }

    /* Without close_notify, a body that ends at the close may have been cut (RFC 9112 §9.8). */
    if (h1->parser.state == H1_UNTIL_CLOSE && how == STREAM_CLOSED) {
        h1->response_ended = true;
        exchange_end(&h1->side, &(struct fields){0});
        if (h1->is_raw)
            return; /* the other direction stays open */
    }
    fail_exchange(
        h1, h1->upstream.is_reused && !h1->response_begun ? UPSTREAM_WAS_STALE : UPSTREAM_BROKE,
        h1->response_begun ? "it closed the connection in mid-response"
                           : "it closed the connection without answering");
}

static void on_drained(void *owner)
{
    struct h1_upstream *h1 = owner;
    if (h1->is_last && !h1->side.exchange)
        close_upstream(&h1->upstream);
    else
        exchange_resume(&h1->side);
}

static void send_head(struct side *side, const struct head *head)
{
    struct h1_upstream *h1 = from_side(side);
    h1->parser = (struct h1_parser){relay_limits()->head_bytes, .reads_responses = true,
                                    .answers_head = bytes_is(head->method, "HEAD")};
    h1->framing = (struct h1_framing){.chunked = head->body == BODY_STREAMED};
    h1->may_upgrade = head->upgrades;
    if (bytes_is(head->method, "CONNECT"))
        go_raw(h1);
    else
        h1_write_request(head, h1->framing, stream_output(h1->stream));
}

static enum flow send_data(struct side *side, struct bytes data)
{
    struct h1_upstream *h1 = from_side(side);
    return h1_send_data(h1->stream, h1->framing, data);
}

static void send_end(struct side *side, const struct fields *trailers)
{
    struct h1_upstream *h1 = from_side(side);
    h1_write_end(trailers, h1->framing, stream_output(h1->stream));
    h1->request_ended = true;
    if (h1->is_raw)
        stream_shut(h1->stream, STREAM_CLOSED);
}

static void resume(struct side *side)
{
    stream_resume(from_side(side)->stream);
}

static void release(struct side *side)
{
    struct h1_upstream *h1 = from_side(side);
    bool is_whole = h1->request_ended && h1->response_ended;
    if (is_whole && !stream_is_flushed(h1->stream)) {
        h1->is_last = true;
        pool_report(&h1->upstream, UPSTREAM_FINISHING);
        return;
    }
    if (h1->is_last || !is_whole) {
        close_upstream(&h1->upstream);
        return;
    }
    h1->upstream.is_reused = true;
    stream_resume(h1->stream);
    pool_report(&h1->upstream, UPSTREAM_IDLE);
}

static struct side *open_side(struct upstream *upstream, bool is_repeatable)
{
    struct h1_upstream *h1 = OWNER(upstream, struct h1_upstream, upstream);
    if (upstream->is_reused && !is_repeatable && !stream_is_quiet(h1->stream)) {
        close_upstream(upstream);
        return NULL;
    }
    h1->request_ended = h1->response_begun = h1->response_ended = false;
    pool_report(upstream, UPSTREAM_FULL);
    return &h1->side;
}

struct upstream *upstream_h1_open(struct stream *stream)
{
    static const struct upstream_ops upstream_ops = {open_side, close_upstream};
    static const struct side_ops side_ops = {send_head, send_data, send_end, resume, release};
    static const struct stream_events events = {on_data, on_ended, .drained = on_drained};

    struct h1_upstream *h1 = NEW(struct h1_upstream);
    h1->upstream.ops = &upstream_ops;
    h1->side.ops = &side_ops;
    h1->stream = stream;
    stream_hand_to(stream, &events, h1);
    return &h1->upstream;
}
