#include "proxy/http/event_stream.h"

enum state { IN_NAME, AFTER_COLON, IN_DATA, IN_OTHER_LINE };

static struct bytes take_to_line_end(struct bytes *in)
{
    const char *lf = memchr(in->ptr, '\n', in->len);
    size_t length = lf ? (size_t)(lf - in->ptr) : in->len;
    const char *cr = memchr(in->ptr, '\r', length);
    return bytes_take(in, cr ? (size_t)(cr - in->ptr) : length);
}

/* The lines of an event's data have a line feed between them. */
static enum event_step begin_data(struct event_stream *stream, struct bytes *data)
{
    bool is_first = !stream->has_data;
    stream->has_data = true;
    *data = BYTES("\n");
    return is_first ? EVENT_MORE : EVENT_DATA;
}

static enum event_step end_line(struct event_stream *stream, int c, struct bytes *data)
{
    size_t name_length = stream->state == IN_NAME ? stream->matched : SIZE_MAX;
    stream->state = IN_NAME;
    stream->matched = 0;
    stream->follows_cr = c == '\r';
    if (name_length == strlen("data"))
        return begin_data(stream, data);
    stream->has_data &= name_length != 0;
    return name_length ? EVENT_MORE : EVENT_END;
}

enum event_step event_stream_parse(struct event_stream *stream, struct bytes *in,
                                   struct bytes *data)
{
    int c = bytes_peek(*in, 0);
    bool completes_crlf = stream->follows_cr && c == '\n';
    stream->follows_cr = false;
    if (c == '\n' || c == '\r') {
        bytes_take(in, 1);
        return completes_crlf ? EVENT_MORE : end_line(stream, c, data);
    }

    if (stream->state == IN_NAME) {
        while (stream->matched < strlen("data:") &&
               bytes_peek(*in, 0) == "data:"[stream->matched]) {
            bytes_take(in, 1);
            stream->matched++;
        }
        if (stream->matched == strlen("data:")) {
            stream->state = AFTER_COLON;
            return begin_data(stream, data);
        }
        if (!in->len || is_one_of(bytes_peek(*in, 0), "\r\n"))
            return EVENT_MORE;
        stream->state = IN_OTHER_LINE;
    }
    if (stream->state == AFTER_COLON) {
        bytes_skip(in, " ");
        stream->state = IN_DATA;
    }
    *data = take_to_line_end(in);
    return stream->state == IN_DATA ? EVENT_DATA : EVENT_MORE;
}
