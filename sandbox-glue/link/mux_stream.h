/* The local end of one HTTP/2 CONNECT stream: bytes move from one descriptor to the peer, and from
 * the peer to another, or to the same one. For mux.c. */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "base/bytes.h"
#include "base/list.h"

#define MUX_STREAM_WINDOW (256 * KIB) /* the most that is held for a reader who stalls */

struct mux_stream {
    struct node node;
    int32_t id;
    int from, to; /* -1 once that direction has ended */
    struct mux_stream **handle;

    char *held; /* for `to` */
    size_t held_start, held_end;

    bool is_attached;
    bool may_block;   /* the descriptors are shared with others, so their mode is not ours to set */
    bool is_readable; /* as far as we know */
    bool is_waiting;  /* nghttp2 has been told that there is nothing to send */
    bool is_finishing;
    bool peer_has_ended, peer_has_cut, is_unwritable;
};

enum { MUX_STREAM_ENDED = 0, MUX_STREAM_WAITS = -1, MUX_STREAM_FAILED = -2 };

/* A count, or one of those. */
ssize_t mux_stream_read(struct mux_stream *mux_stream, void *into, size_t size);

/* Keeps bytes for mux_stream_write(). False if they do not fit the window. */
MUST_CHECK bool mux_stream_hold(struct mux_stream *mux_stream, struct bytes data);

/* Returns how many bytes are no longer held. */
size_t mux_stream_write(struct mux_stream *mux_stream);

/* Whether the kernel has passed on all that was written, which a reset would otherwise drop. */
bool mux_stream_is_delivered(const struct mux_stream *mux_stream);

/* With a reset, unless both directions have ended in good order. */
void mux_stream_free(struct mux_stream *mux_stream);

static inline size_t mux_stream_held(const struct mux_stream *mux_stream)
{
    return mux_stream->held_end - mux_stream->held_start;
}
