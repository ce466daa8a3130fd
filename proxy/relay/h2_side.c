#include "proxy/relay/h2_side.h"

#include "proxy/relay/exchange.h"

struct h2_side *h2_side_new(const struct side_ops *ops, void *connection)
{
    struct h2_side *side = NEW(struct h2_side);
    side->side.ops = ops;
    side->connection = connection;
    return side;
}

static struct h2_stream *stream_of(struct side *side)
{
    return &OWNER(side, struct h2_side, side)->stream;
}

void h2_side_head(struct side *side, const struct head *head)
{
    h2_send_head(stream_of(side), head);
}

enum flow h2_side_data(struct side *side, struct bytes data)
{
    return h2_send_data(stream_of(side), data) ? FLOW_GO : FLOW_WAIT;
}

void h2_side_end(struct side *side, const struct fields *trailers)
{
    h2_send_end(stream_of(side), trailers);
}

void h2_side_resume(struct side *side)
{
    h2_resume(stream_of(side));
}

bool h2_side_on_data(struct h2_stream *stream, struct bytes data)
{
    return exchange_data(&h2_side_of(stream)->side, data) == FLOW_GO;
}

void h2_side_on_end(struct h2_stream *stream, const struct fields *trailers)
{
    exchange_end(&h2_side_of(stream)->side, trailers);
}

void h2_side_on_drained(struct h2_stream *stream)
{
    exchange_resume(&h2_side_of(stream)->side);
}

bool h2_pump(struct h2 *h2, struct stream *stream)
{
    while (!stream_is_congested(stream))
        if (!h2_transmit(h2, stream_output(stream)))
            return true;
    return false;
}

/* With a peer that reads fast, pumping and draining would alternate until every stream is empty. */
void h2_pump_again(struct task *pump)
{
    (loop_turn_is_over() ? task_defer : task_schedule)(pump);
}
