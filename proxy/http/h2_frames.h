/* Finds the frames in an HTTP/2 peer's bytes, since nghttp2 does not report those that it ignores.
 */
#pragma once

#include "base/bytes.h"

/* RFC 9113 §4.1 */
struct h2_frame {
    uint64_t length, type, flags, stream_id;
};

struct h2_frames {
    struct h2_frame latest;
    uint64_t to_skip; /* the rest of its payload; at first, a client's preface */
    char header[9];
    size_t gathered;
};

/* Consumes up to the end of one frame. True if that completed a header, which is now `latest`. */
MUST_CHECK bool h2_frames_scan(struct h2_frames *frames, struct bytes *in);

/* Whether a header block has begun and not ended. */
bool h2_frames_are_in_head(const struct h2_frames *frames);
