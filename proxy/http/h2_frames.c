#include "proxy/http/h2_frames.h"

#include <nghttp2/nghttp2.h>

static bool read_header(struct bytes header, struct h2_frame *frame)
{
    if (!bytes_read_number(&header, 3, &frame->length) ||
        !bytes_read_number(&header, 1, &frame->type) ||
        !bytes_read_number(&header, 1, &frame->flags) ||
        !bytes_read_number(&header, 4, &frame->stream_id))
        return false;
    frame->stream_id &= INT32_MAX;
    return true;
}

static bool take_header(struct h2_frames *frames, struct bytes *in)
{
    struct bytes part = bytes_take(in, sizeof frames->header - frames->gathered);
    memcpy(frames->header + frames->gathered, part.ptr, part.len);
    frames->gathered += part.len;

    struct h2_frame frame;
    if (!read_header(bytes_at(frames->header, frames->gathered), &frame))
        return false;
    *frames = (struct h2_frames){frame, .to_skip = frame.length};
    return true;
}

bool h2_frames_scan(struct h2_frames *frames, struct bytes *in)
{
    bool has_header = frames->to_skip == 0 && take_header(frames, in);
    frames->to_skip -= bytes_take(in, (size_t)frames->to_skip).len;
    return has_header;
}

bool h2_frames_are_in_head(const struct h2_frames *frames)
{
    const struct h2_frame *frame = &frames->latest;
    return (frame->type == NGHTTP2_HEADERS || frame->type == NGHTTP2_CONTINUATION) &&
           (!(frame->flags & NGHTTP2_FLAG_END_HEADERS) || frames->to_skip);
}
