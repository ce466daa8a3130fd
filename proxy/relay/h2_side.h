/* An HTTP/2 stream as a side of an exchange: what the two directions have in common. */
#pragma once

#include "proxy/http/h2.h"
#include "proxy/net/loop.h"
#include "proxy/net/stream.h"
#include "proxy/relay/side.h"

struct h2_side {
    struct side side;
    struct h2_stream stream;
    void *connection;
    bool has_begun;
};

struct h2_side *h2_side_new(const struct side_ops *ops, void *connection);

static inline struct h2_side *h2_side_of(struct h2_stream *stream)
{
    return OWNER(stream, struct h2_side, stream);
}

/* For side_ops. */
void h2_side_head(struct side *side, const struct head *head);
enum flow h2_side_data(struct side *side, struct bytes data);
void h2_side_end(struct side *side, const struct fields *trailers);
void h2_side_resume(struct side *side);

/* For h2_events. */
bool h2_side_on_data(struct h2_stream *stream, struct bytes data);
void h2_side_on_end(struct h2_stream *stream, const struct fields *trailers);
void h2_side_on_drained(struct h2_stream *stream);

/* Moves frames to the stream until it is congested. True if none are left. */
bool h2_pump(struct h2 *h2, struct stream *stream);

/* Runs a connection's task for h2_pump() after its stream has drained. */
void h2_pump_again(struct task *pump);
