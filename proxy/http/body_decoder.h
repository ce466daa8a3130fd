/* Decodes a response's body once, without I/O, and shows each piece of it to a list of observers.
 * The response scrubber is one; anything else that needs to read a body can join it. */
#pragma once

#include "proxy/http/body_coding.h"

enum piece_kind {
    PIECE_PLAIN,      /* content, as it travels */
    PIECE_COMPRESSED, /* `wire` inflates to `content`; either may be empty */
    PIECE_FRAMING,    /* the header of a WebSocket frame, or part of a gRPC message's prefix */
    PIECE_CONTROL,    /* a whole WebSocket control frame, whose content is no part of a message */
};

/* Its views last for the call of the observer. The `wire` of a compressed piece lies in the input,
 * and lasts as long as that. */
struct body_piece {
    enum piece_kind kind;
    struct bytes wire, content;
    bool ends_block;   /* of a compressed one: all of its wire so far has been inflated */
    bool ends_message; /* of WebSocket or gRPC; any other body is one message */
};

/* Embedded in its owner. Here and below, a result is why the body cannot go on, or NULL. */
struct body_observer {
    const char *(*observe)(struct body_observer *observer, const struct body_piece *piece);
    struct body_observer *next;
};

/* It starts zeroed but for its coding, which is not CODING_UNKNOWN. */
struct body_decoder {
    enum body_coding coding;
    struct body_observer *observers;

    /* Private. */
    struct inflater *inflater;
    struct websocket_parser *frames;
    uint64_t prefix, remaining; /* of a gRPC message */
    unsigned char prefix_length;
    bool is_compressed;
};

void body_decoder_add(struct body_decoder *decoder, struct body_observer *observer);

/* Consumes `in`; or less of it, once about `allowance` bytes have been inflated. */
MUST_CHECK const char *body_decode(struct body_decoder *decoder, struct bytes *in,
                                   size_t allowance);
MUST_CHECK const char *body_decode_end(struct body_decoder *decoder);

void body_decoder_free(struct body_decoder *decoder);
