/* A client that speaks HTTP/2: each stream is an exchange, judged on its own. */
#include "proxy/relay/client.h"
#include "proxy/relay/exchange.h"
#include "proxy/relay/h2_side.h"
#include "proxy/relay/relay.h"

enum { LONGEST_BACKLOG = 8 * H2_MOST_STREAMS };

struct h2_client {
    struct client *client;
    struct h2 *h2;
    struct task pump;
    size_t exchanges;
    bool was_in_head;
};

/* Exchanges time themselves. The connection's timer covers a head, and the time without any. */
static void set_timer(struct h2_client *session)
{
    struct timer *timer = &session->client->timer;
    bool in_head = h2_is_in_head(session->h2), was_in_head = session->was_in_head;
    session->was_in_head = in_head;
    if (!session->client->has_asked)
        return;

    if (in_head && !was_in_head)
        timer_set(timer, relay_limits()->head_timeout);
    else if (!in_head && session->exchanges)
        timer_stop(timer);
    else if (!in_head && (was_in_head || !timer_is_set(timer)))
        timer_set(timer, relay_limits()->silence_timeout);
}

static void pump(void *owner)
{
    struct h2_client *session = owner;
    struct client *client = session->client;
    bool is_flushed = h2_pump(session->h2, client->stream);

    /* A client that reads nothing must not be able to queue answers without end. */
    if (h2_backlog(session->h2) > LONGEST_BACKLOG)
        client_close(client);
    else if (h2_is_over(session->h2))
        client_linger(client, session->exchanges || !is_flushed ? STREAM_CUT : STREAM_CLOSED);
    else
        set_timer(session);
}

static void release(struct side *released)
{
    struct h2_side *side = OWNER(released, struct h2_side, side);
    struct h2_client *session = side->connection;
    session->exchanges--;
    task_schedule(&session->pump);

    /* The rest of a body that nobody wants is skipped: clients take that better than a reset. */
    if (side->stream.sending == H2_ENDING)
        h2_resume(&side->stream);
    else
        h2_abort(&side->stream);
}

static struct h2_stream *on_opened(void *owner)
{
    static const struct side_ops ops = {h2_side_head, h2_side_data, h2_side_end, h2_side_resume,
                                        release};
    return &h2_side_new(&ops, owner)->stream;
}

static struct client *begin(struct h2_side *side)
{
    struct h2_client *session = side->connection;
    side->has_begun = true;
    session->exchanges++;
    session->was_in_head = false;
    session->client->has_asked = true;
    timer_stop(&session->client->timer);
    return session->client;
}

static void on_head(struct h2_stream *stream, const struct head *head)
{
    struct h2_side *side = h2_side_of(stream);
    struct client *client = begin(side);
    struct refusal refusal;
    if (client_admit(client, head, &refusal))
        exchange_begin(&side->side, &client->connection_info, head);
    else
        exchange_reject(&side->side, &client->connection_info, head, &refusal);

    if (client->is_surplus || relay.draining)
        h2_go_away(((struct h2_client *)side->connection)->h2);
}

static void on_flawed(struct h2_stream *stream, struct flaw flaw)
{
    struct h2_side *side = h2_side_of(stream);
    struct client *client = ((struct h2_client *)side->connection)->client;
    struct refusal refusal;
    client_explain_flaw(client, flaw, &refusal);
    if (side->has_begun)
        exchange_client_failed(&side->side, &refusal);
    else
        exchange_reject(&side->side, &begin(side)->connection_info, NULL, &refusal);
}

static void on_closed(struct h2_stream *stream, UNUSED enum h2_closing how)
{
    struct h2_side *side = h2_side_of(stream);
    if (!side->has_begun)
        on_flawed(stream, MALFORMED("its head broke the rules of HTTP/2")); /* for the record */
    exchange_client_failed(&side->side, NULL);
    loop_free_later(side);
}

static void on_output(void *owner)
{
    task_schedule(&((struct h2_client *)owner)->pump);
}

static struct h2_client *session_of(void *client)
{
    return ((struct client *)client)->session;
}

static size_t on_data(void *client, struct bytes data)
{
    return h2_receive_frame(session_of(client)->h2, data);
}

static void on_drained(void *client)
{
    h2_pump_again(&session_of(client)->pump);
}

static void drain(void *client)
{
    h2_go_away(session_of(client)->h2);
}

static void on_timed_out(void *owner)
{
    struct client *client = owner;
    drain(client);
    h2_pump(session_of(client)->h2, client->stream);
    client_close(client);
}

static void detach(void *owner)
{
    struct h2_client *session = owner;
    h2_free(session->h2);
    task_cancel(&session->pump);
    loop_free_later(session);
}

void client_start_h2(struct client *client)
{
    static const struct h2_events events = {on_opened,       on_head,        on_flawed,
                                            h2_side_on_data, h2_side_on_end, h2_side_on_drained,
                                            on_closed,       on_output};
    static const struct client_protocol protocol = {
        {on_data, client_on_ended, .drained = on_drained}, on_timed_out, drain, detach};

    struct h2_client *session = NEW(struct h2_client);
    session->client = client;
    session->pump = TASK(pump, session);
    session->h2 = h2_new(true, relay_limits()->head_bytes, &events, session);
    client_switch(client, &protocol, session);
}
