/* Keeps the event with the usage from a client of a Chat stream that did not ask for it. Such a
 * client may take the first choice of every event, and that one has none. */
#pragma once

#include "base/buf.h"
#include "proxy/http/event_stream.h"

/* A zeroed one is at the start of a stream. */
struct usage_filter {
    struct event_stream events;
    struct buf held; /* the start of an event */
    bool lets_pass;  /* the present event, which is too long to be that one */
};

/* Appends what the client may get. */
void usage_filter_feed(struct usage_filter *filter, struct bytes data, bool is_last,
                       struct buf *out);
void usage_filter_free(struct usage_filter *filter);
