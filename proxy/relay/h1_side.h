/* What the client's side and the upstream's share of HTTP/1.1. */
#pragma once

#include "proxy/http/h1.h"
#include "proxy/net/stream.h"
#include "proxy/relay/side.h"

static inline enum flow h1_send_data(struct stream *stream, struct h1_framing framing,
                                     struct bytes data)
{
    h1_begin_data(data.len, framing, stream_output(stream));
    stream_write(stream, data);
    h1_end_data(data.len, framing, stream_output(stream));
    return stream_is_congested(stream) ? FLOW_WAIT : FLOW_GO;
}
