/* Reads server-sent events (HTML §9.2) as they arrive, and holds none of their data. */
#pragma once

#include "base/bytes.h"

/* A zeroed one is at the start of a stream. */
struct event_stream {
    unsigned char state, matched;
    bool has_data, follows_cr;
};

enum event_step {
    EVENT_MORE, /* nothing to show for what was consumed */
    EVENT_DATA, /* a piece of the present event's data */
    EVENT_END,  /* a blank line */
};

/* Consumes at least one byte of `in`, which is not empty. */
enum event_step event_stream_parse(struct event_stream *stream, struct bytes *in,
                                   struct bytes *data);
