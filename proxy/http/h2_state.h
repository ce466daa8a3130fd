/* The inside of the HTTP/2 codec, shared by its two files: h2.c has the connection and what arrives
 * on it, and h2_stream.c what an owner does with a stream. */
#pragma once

#include "proxy/http/h2.h"
#include "proxy/http/h2_budget.h"
#include "proxy/http/h2_fields.h"
#include "proxy/http/h2_history.h"

struct h2 {
    nghttp2_session *session;
    const struct h2_events *events;
    void *owner;
    size_t head_limit;
    bool is_server, knows_peer, is_going_away, has_failed;

    struct list streams;
    struct h2_block block; /* blocks are never interleaved, so one serves all streams */
    struct h2_frames frames;
    struct h2_budget budget;
    struct h2_history history; /* for the server's role only */
};

static inline void note_output(const struct h2 *h2)
{
    h2->events->has_output(h2->owner);
}

/* Ends the connection with a GOAWAY. */
void h2_fail(struct h2 *h2, uint32_t code);

/* For a session with an upstream, whose fields hold keys. */
extern nghttp2_mem h2_wiping_memory;
