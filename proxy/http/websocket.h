/* The frames of a WebSocket (RFC 6455 §5), without I/O or extensions. */
#pragma once

#include "base/buf.h"

enum { WEBSOCKET_LONGEST_CONTROL = 2 + 4 + 125 };

/* A zeroed parser is at the start of a server's frame. */
struct websocket_parser {
    bool reads_client; /* whose payloads are masked, and are given as they are */
    char start[WEBSOCKET_LONGEST_CONTROL]; /* a header, or a whole control frame, as it gathers */
    size_t gathered;
    uint64_t length, remaining; /* of the present payload */
    char mask[4];
    bool in_payload, in_message, is_final;
};

enum websocket_step {
    WEBSOCKET_MORE,
    WEBSOCKET_HEADER,      /* of a data frame */
    WEBSOCKET_PAYLOAD,     /* a piece of a message */
    WEBSOCKET_MESSAGE_END, /* its last piece, which may be empty */
    WEBSOCKET_CONTROL,     /* a whole frame; a server's has a header of two bytes */
    WEBSOCKET_FLAW,
};

/* Consumes one step from `in`; all of it, if the step is WEBSOCKET_MORE. */
MUST_CHECK enum websocket_step websocket_parse(struct websocket_parser *parser, struct bytes *in,
                                               struct bytes *piece);

/* Undoes the mask of a piece of the present frame's payload, in a copy of it. */
void websocket_unmask(const struct websocket_parser *parser, char *piece, size_t length);

/* A server's frame with a whole text message, and then one that closes the connection. */
void websocket_write_last_message(struct bytes text, struct buf *out);
