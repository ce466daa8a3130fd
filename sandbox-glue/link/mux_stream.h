/* The local end of one HTTP/2 CONNECT stream: bytes move from one descriptor to the peer, and from
 * the peer to another, or to the same one. For mux.c. */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "base/bytes.h"
#include "base/list.h"

#define DUCT_WINDOW (256 * KIB) /* the most that is held for a reader who stalls */

struct duct {
    struct node node;
    int32_t id;
    int from, to; /* -1 once that direction has ended */
    struct duct **handle;

    char *held; /* for `to` */
    size_t held_start, held_end;

    bool is_attached;
    bool may_block;   /* the descriptors are shared with others, so their mode is not ours to set */
    bool is_readable; /* as far as we know */
    bool is_waiting;  /* nghttp2 has been told that there is nothing to send */
    bool is_finishing;
    bool peer_has_ended, peer_has_cut, is_unwritable;
};

enum { DUCT_ENDED = 0, DUCT_WAITS = -1, DUCT_FAILED = -2 };

/* A count, or one of those. */
ssize_t duct_read(struct duct *duct, void *into, size_t size);

/* Keeps bytes for duct_write(). False if they do not fit the window. */
MUST_CHECK bool duct_hold(struct duct *duct, struct bytes data);

/* Returns how many bytes are no longer held. */
size_t duct_write(struct duct *duct);

/* Whether the kernel has passed on all that was written, which a reset would otherwise drop. */
bool duct_is_delivered(const struct duct *duct);

/* With a reset, unless both directions have ended in good order. */
void duct_free(struct duct *duct);

static inline size_t duct_held(const struct duct *duct)
{
    return duct->held_end - duct->held_start;
}
