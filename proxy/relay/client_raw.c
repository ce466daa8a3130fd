/* A client whose bytes are relayed as they are: a `tunnel: true` host, or a WebSocket. */
#include "proxy/http/h1.h"
#include "proxy/net/client_hello.h"
#include "proxy/relay/client.h"
#include "proxy/relay/exchange.h"
#include "proxy/relay/relay.h"

struct raw_client {
    struct client *client; /* NULL once the connection has moved on */
    struct side side;
    tunnel_answer *answer;
    bool checks_hello, is_refused, response_ended;
};

static struct raw_client *from_side(struct side *side)
{
    return OWNER(side, struct raw_client, side);
}

static void send_head(struct side *side, const struct head *head)
{
    struct raw_client *session = from_side(side);
    bool shows_body =
        session->answer && session->answer(head, stream_output(session->client->stream));
    session->is_refused = head->status != 200 && !shows_body;
}

static enum flow send_data(struct side *side, struct bytes data)
{
    struct raw_client *session = from_side(side);
    if (!session->is_refused)
        buf_add(stream_output(session->client->stream), data);
    return stream_is_congested(session->client->stream) ? FLOW_WAIT : FLOW_GO;
}

static void send_end(struct side *side, UNUSED const struct fields *trailers)
{
    struct raw_client *session = from_side(side);
    session->response_ended = true;
    stream_shut(session->client->stream, STREAM_CLOSED);
}

static void resume(struct side *side)
{
    stream_resume(from_side(side)->client->stream);
}

/* Without TLS of ours, only a reset tells the client that this is not a proper end. */
static void release(struct side *side)
{
    struct raw_client *session = from_side(side);
    if (!session->client)
        return;
    if (session->response_ended || stream_tls(session->client->stream))
        client_linger(session->client, session->response_ended ? STREAM_CLOSED : STREAM_CUT);
    else
        client_reset(session->client);
}

/* Otherwise a tunnel to one site of a CDN would reach all of them. */
static bool hello_agrees(const struct host *allowed, enum hello_reading reading,
                         const struct host *named)
{
    struct address address;
    if (reading == HELLO_NOT_TLS)
        return true;
    return reading == HELLO_READ && (*named->name ? string_is(named->name, allowed->name)
                                                  : host_as_address(allowed, &address));
}

static size_t on_data(void *owner, struct bytes data)
{
    struct client *client = owner;
    struct raw_client *session = client->session;

    if (session->checks_hello) {
        struct host named;
        enum hello_reading reading = client_hello_read(data, &named);
        if (reading == HELLO_INCOMPLETE && !relay_is_out_of_memory())
            return 0;
        session->checks_hello = false;
        if (!hello_agrees(&client->connection_info.tunnel, reading, &named)) {
            struct refusal refusal;
            refusal_set(&refusal, REFUSAL_HOST_MISMATCH,
                        "In a tunnel to %s, that has to be the TLS server name.",
                        client->connection_info.tunnel.name);
            exchange_client_failed(&session->side, &refusal);
            return data.len;
        }
    }
    if (exchange_data(&session->side, data) == FLOW_WAIT)
        stream_pause(client->stream);
    return data.len;
}

static void on_ended(void *owner, enum stream_end how)
{
    struct raw_client *session = ((struct client *)owner)->session;
    if (how == STREAM_CLOSED)
        exchange_end(&session->side, &(struct fields){0});
    else
        client_close(owner);
}

static void on_drained(void *owner)
{
    exchange_resume(&((struct raw_client *)((struct client *)owner)->session)->side);
}

static void detach(void *owner)
{
    struct raw_client *session = owner;
    session->client = NULL;
    exchange_client_failed(&session->side, NULL);
    loop_free_later(session);
}

static struct raw_client *session_new(struct client *client)
{
    static const struct side_ops ops = {send_head, send_data, send_end, resume, release};
    struct raw_client *session = NEW(struct raw_client);
    session->client = client;
    session->side.ops = &ops;
    return session;
}

static void take_over(struct raw_client *session)
{
    static const struct client_protocol protocol = {{on_data, on_ended, .drained = on_drained},
                                                    .detach = detach};
    struct client *client = session->client;
    client->has_asked = true;
    client_switch(client, &protocol, session);
    timer_stop(&client->timer);
    stream_resume(client->stream);
    stream_retry(client->stream);
}

void client_start_websocket(struct client *client, struct side *handshake)
{
    struct raw_client *session = session_new(client);
    exchange_move_client(handshake, &session->side);
    take_over(session);
}

void client_start_tunnel(struct client *client, tunnel_answer *answer)
{
    struct raw_client *session = session_new(client);
    session->answer = answer;
    session->checks_hello =
        !policy_host_rules(relay.policy, &client->connection_info.tunnel)->is_host_port;
    take_over(session);

    struct host_text authority = host_format(&client->connection_info.tunnel);
    struct head request = {BYTES("CONNECT"), bytes_of(authority.text), .body = BODY_STREAMED};
    struct refusal refusal;
    if (client_admit(client, &request, &refusal))
        exchange_begin(&session->side, &client->connection_info, &request);
    else
        exchange_reject(&session->side, &client->connection_info, &request, &refusal);
}
