/* A client that speaks HTTP/1.1: one exchange at a time, or CONNECT. */
#include "proxy/http/h1.h"
#include "proxy/relay/client.h"
#include "proxy/relay/exchange.h"
#include "proxy/relay/h1_side.h"
#include "proxy/relay/relay.h"

/* So much of a body that nobody wants is read, to keep the connection. */
#define LARGEST_SKIPPED_BODY (64 * KIB)

struct h1_client {
    struct client *client; /* NULL once the connection has moved on */
    struct side side;
    struct h1_parser parser;
    struct h1_framing framing;
    enum { BETWEEN_REQUESTS, IN_HEAD, IN_BODY, AWAITING_RESPONSE } state;

    bool is_legacy, is_last, expects_continue;
    bool response_ended, ends_at_close;
};

static struct h1_client *from_side(struct side *side)
{
    return OWNER(side, struct h1_client, side);
}

static void await_request(struct h1_client *session)
{
    struct client *client = session->client;
    session->state = BETWEEN_REQUESTS;
    timer_set(&client->timer, relay_limits()->silence_timeout);
    stream_resume(client->stream);
    stream_retry(client->stream);
}

static bool can_skip_body(const struct h1_client *session)
{
    return session->parser.state == H1_IN_SIZED &&
           session->parser.remaining <= (session->expects_continue ? 0 : LARGEST_SKIPPED_BODY);
}

static void send_head(struct side *side, const struct head *head)
{
    struct h1_client *session = from_side(side);
    struct h1_framing framing = {0};

    if (head->status >= 200) {
        bool unwanted_body = session->state == IN_BODY && head->status >= 300;
        session->ends_at_close = head->body == BODY_STREAMED && session->is_legacy;
        session->is_last |= relay.draining || session->client->is_surplus ||
                            session->ends_at_close || (unwanted_body && !can_skip_body(session));
        framing = session->framing = (struct h1_framing){
            .chunked = head->body == BODY_STREAMED && !session->is_legacy,
            .is_last = session->is_last,
            .says_keep_alive = session->is_legacy,
        };
    } else if (session->is_legacy) {
        return; /* RFC 9110 §15.2 */
    }
    h1_write_response(head, framing, stream_output(session->client->stream));
    if (head->status == 101)
        client_start_websocket(session->client, side);
}

static enum flow send_data(struct side *side, struct bytes data)
{
    struct h1_client *session = from_side(side);
    return h1_send_data(session->client->stream, session->framing, data);
}

static void send_end(struct side *side, const struct fields *trailers)
{
    struct h1_client *session = from_side(side);
    h1_write_end(trailers, session->framing, stream_output(session->client->stream));
    session->response_ended = true;
    if (session->ends_at_close)
        stream_shut(session->client->stream, STREAM_CLOSED);
}

static void resume(struct side *side)
{
    stream_resume(from_side(side)->client->stream);
}

static void release(struct side *side)
{
    struct h1_client *session = from_side(side);
    struct client *client = session->client;
    if (!client)
        return;

    if (!session->response_ended && session->ends_at_close) {
        client_reset(client); /* the one way to tell such a client that this is not the end */
    } else if (!session->response_ended) {
        client_linger(client, STREAM_CUT);
    } else if (session->is_last || (session->state == IN_BODY && !can_skip_body(session))) {
        client_linger(client, STREAM_CLOSED);
    } else if (session->state == IN_BODY) {
        timer_set(&client->timer, relay_limits()->head_timeout);
        stream_resume(client->stream);
    } else {
        await_request(session);
    }
}

static void begin_response(struct h1_client *session)
{
    session->client->has_asked = true;
    session->response_ended = session->ends_at_close = false;
    timer_stop(&session->client->timer);
}

static void reject_and_close(struct h1_client *session, const struct refusal *refusal)
{
    session->is_last = true;
    if (session->side.exchange) {
        exchange_client_failed(&session->side, refusal);
    } else if (session->state == IN_BODY) {
        client_linger(session->client, STREAM_CLOSED); /* it has had its answer */
    } else {
        begin_response(session);
        exchange_reject(&session->side, &session->client->connection_info, NULL, refusal);
    }
}

static bool read_connect(const struct h1_client *session, const struct head *head,
                         struct host *target, struct refusal *refusal)
{
    if (!session->client->at_proxy)
        return refuse(refusal, REFUSAL_BAD_REQUEST, "CONNECT cannot be used inside a tunnel.");
    if (!host_parse(head->authority, target) || !target->port || request_has_body(head))
        return refuse(refusal, REFUSAL_BAD_REQUEST,
                      "CONNECT takes a host and a port, as in api.acme.test:443, and no body.");
    return true;
}

static bool answer_connect(const struct head *response, struct buf *out)
{
    if (response->status == 200)
        buf_add_text(out, "HTTP/1.1 200 Connection established\r\n\r\n");
    else
        h1_write_response(response, (struct h1_framing){.is_last = true}, out);
    return true;
}

static void on_request(struct h1_client *session, const struct h1_event *event)
{
    struct client *client = session->client;
    const struct head *head = &event->head;
    bool is_connect = bytes_is(head->method, "CONNECT");
    struct refusal refusal;
    struct host target;

    session->state = IN_BODY;
    session->is_legacy = event->is_legacy;
    session->is_last = event->is_last;
    session->expects_continue = request_expects_continue(head);
    begin_response(session);

    if (!client_admit(client, head, &refusal) ||
        (is_connect && !read_connect(session, head, &target, &refusal))) {
        exchange_reject(&session->side, &client->connection_info, head, &refusal);
    } else if (is_connect) {
        client_enter_tunnel(client, &target, answer_connect);
    } else {
        exchange_begin(&session->side, &client->connection_info, head);
    }
}

static void on_request_end(struct h1_client *session, const struct fields *trailers)
{
    if (!session->side.exchange) {
        await_request(session);
        return;
    }
    session->state = AWAITING_RESPONSE;
    stream_resume(session->client->stream); /* so as to notice at once if the client leaves */
    exchange_end(&session->side, trailers);
}

/* Pipelined requests wait their turn, and so do those of a client that reads no answers. */
static bool may_read(struct h1_client *session, struct bytes pending)
{
    struct stream *stream = session->client->stream;
    if (session->state == IN_BODY ||
        (session->state != AWAITING_RESPONSE && !stream_is_congested(stream)))
        return true;
    if (pending.len > relay_limits()->head_bytes || (pending.len && relay_is_out_of_memory()))
        stream_pause(stream);
    return false;
}

static void on_unfinished_head(struct h1_client *session)
{
    struct refusal refusal;
    if (session->state == BETWEEN_REQUESTS && session->client->has_asked)
        timer_set(&session->client->timer, relay_limits()->head_timeout);
    session->state = IN_HEAD;

    if (relay_is_out_of_memory()) {
        refusal_set(&refusal, REFUSAL_OVERLOADED,
                    "Too much is buffered. Try again, or raise limits.memory in egress.yaml.");
        reject_and_close(session, &refusal);
    }
}

static size_t on_data(void *owner, struct bytes data)
{
    struct client *client = owner;
    struct h1_client *session = client->session;
    struct bytes rest = data;
    struct h1_event event;
    struct refusal refusal;

    for (bool more = true; more && session->client && may_read(session, rest);) {
        session->parser.head_limit = relay_limits()->head_bytes;
        switch (h1_parse(&session->parser, &rest, &event)) {
        case H1_MORE:
            if (session->state != IN_BODY && rest.len)
                on_unfinished_head(session);
            more = false;
            break;
        case H1_HEAD:
            on_request(session, &event);
            break;
        case H1_DATA:
            if (exchange_data(&session->side, event.data) == FLOW_WAIT)
                stream_pause(client->stream);
            break;
        case H1_END:
            on_request_end(session, &event.trailers);
            break;
        case H1_FLAW:
            client_explain_flaw(client, event.flaw, &refusal);
            reject_and_close(session, &refusal);
        }
        more = more && !stream_should_yield(data, rest);
    }
    return data.len - rest.len;
}

/* A client that has closed its half has left, for all that can be told; an answer that is already
 * whole still gets out. */
static void on_ended(void *owner, enum stream_end how)
{
    struct client *client = owner;
    struct h1_client *session = client->session;
    if (session->side.exchange || how == STREAM_CUT)
        client_close(client);
    else
        client_linger(client, STREAM_CLOSED);
}

static void on_drained(void *owner)
{
    struct h1_client *session = ((struct client *)owner)->session;
    if (session->state == BETWEEN_REQUESTS || session->state == IN_HEAD) {
        stream_resume(session->client->stream);
        stream_retry(session->client->stream);
    }
    exchange_resume(&session->side);
}

static void on_timed_out(void *owner)
{
    struct client *client = owner;
    struct h1_client *session = client->session;
    struct refusal refusal;
    if (session->state != IN_HEAD) {
        stream_shut(client->stream, STREAM_CLOSED);
        client_close(client);
        return;
    }
    client_explain_flaw(client, MALFORMED("its head did not arrive within limits.head_timeout"),
                        &refusal);
    reject_and_close(session, &refusal);
}

static void drain(void *owner)
{
    struct h1_client *session = ((struct client *)owner)->session;
    session->is_last = true;
    if (!session->side.exchange)
        client_linger(owner, STREAM_CLOSED);
}

static void detach(void *owner)
{
    struct h1_client *session = owner;
    session->client = NULL;
    exchange_client_failed(&session->side, NULL);
    loop_free_later(session);
}

void client_start_h1(struct client *client)
{
    static const struct side_ops side_ops = {send_head, send_data, send_end, resume, release};
    static const struct client_protocol protocol = {
        {on_data, on_ended, .drained = on_drained}, on_timed_out, drain, detach};

    struct h1_client *session = NEW(struct h1_client);
    session->client = client;
    session->side.ops = &side_ops;
    client_switch(client, &protocol, session);
}
