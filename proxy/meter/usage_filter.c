#include "proxy/meter/usage_filter.h"

#include "proxy/meter/usage_reader.h"

#define LONGEST_USAGE_EVENT (8 * KIB)

static void release(struct usage_filter *filter, bool is_wanted, struct buf *out)
{
    buf_add(out, is_wanted ? buf_view(&filter->held) : NO_BYTES);
    buf_clear(&filter->held);
}

void usage_filter_feed(struct usage_filter *filter, struct bytes data, bool is_last,
                       struct buf *out)
{
    for (struct bytes piece; data.len;) {
        struct bytes before = data;
        enum event_step step = event_stream_parse(&filter->events, &data, &piece);
        struct bytes taken = bytes_first(before, before.len - data.len);
        bool ends_last_event = !buf_len(&filter->held) && bytes_is(taken, "\n");
        buf_add(&filter->held, taken);
        filter->lets_pass |= buf_len(&filter->held) > LONGEST_USAGE_EVENT;
        if (filter->lets_pass || ends_last_event || step == EVENT_END)
            release(filter, filter->lets_pass || !usage_is_all_of(buf_view(&filter->held)), out);
        filter->lets_pass &= step != EVENT_END;
    }
    if (is_last)
        release(filter, true, out);
}

void usage_filter_free(struct usage_filter *filter)
{
    buf_free(&filter->held);
}
