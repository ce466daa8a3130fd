/* Which of its latest streams an HTTP/2 client may still send on (RFC 9113 §5.1).
 *
 * nghttp2 ignores a frame on a stream that it has forgotten, and whether it remembers closed
 * streams depends on its version. This takes a byte for each. Frames on older streams stay ignored.
 */
#pragma once

#include "proxy/http/h2_frames.h"

enum { H2_REMEMBERED_STREAMS = 256 };

/* A zeroed one has seen no stream. */
struct h2_history {
    uint64_t count; /* of the stream identifiers that the client has used or skipped */
    uint8_t states[H2_REMEMBERED_STREAMS];
};

/* Returns the connection error that the frame is, or NGHTTP2_NO_ERROR. */
MUST_CHECK uint32_t h2_history_admit(struct h2_history *history, const struct h2_frame *frame);
