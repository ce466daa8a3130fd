/* Says how a response's body is coded, and makes a request ask only for codings that we can decode.
 */
#pragma once

#include "proxy/http/message.h"

enum body_coding {
    CODING_NONE,
    CODING_DEFLATE,   /* gzip or deflate */
    CODING_GRPC,      /* messages that may each be compressed */
    CODING_WEBSOCKET, /* frames, after a 101 */
    CODING_UNKNOWN,
};

enum body_coding body_coding_of(const struct head *response);

/* `request` must own its bytes. */
void body_narrow_request(struct head *request);
