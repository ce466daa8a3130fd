/* A connection, plain or TLS, that holds no buffer while it is idle.
 *
 * No function here calls the owner back: events come from the loop alone. What is written during
 * one wake-up, up to 1 MiB, leaves in one system call at its end. */
#pragma once

#include <openssl/ssl.h>

#include "base/address.h"
#include "base/buf.h"

struct stream;

enum stream_end {
    STREAM_CLOSED, /* in good order: a FIN on a plain stream, close_notify under TLS */
    STREAM_CUT,
};

struct stream_events {
    /* Returns how much it consumed. The rest is offered again: at once if it consumed any, and
     * otherwise when more has come or after stream_retry(). An owner with much to do returns early,
     * and if the loop's turn is over by then, the rest is offered in a later one. */
    size_t (*data)(void *owner, struct bytes data);

    /* Nothing more will come. Writing may still work; the owner closes the stream. */
    void (*ended)(void *owner, enum stream_end how);

    /* Optional. All is written, after stream_is_congested() or stream_is_flushed() said not. */
    void (*drained)(void *owner);

    /* Optional. The TLS handshake is complete. */
    void (*secured)(void *owner);
};

/* Whether an owner that has consumed `data` as far as `rest` should return for now. */
bool stream_should_yield(struct bytes data, struct bytes rest);

enum stream_role {
    STREAM_CLIENT,
    STREAM_UPSTREAM, /* keys are written to it, and it may answer after refusing our bytes */
};

/* Takes the socket, which does not block. */
struct stream *stream_open(int fd, enum stream_role role);
void stream_hand_to(struct stream *stream, const struct stream_events *events, void *owner);

/* Takes `ssl`. Input that has not been consumed is the start of the handshake. */
void stream_start_tls(struct stream *stream, SSL *ssl);
SSL *stream_tls(const struct stream *stream);
struct address stream_address(const struct stream *stream); /* our own */

/* Why TLS failed, or NULL if it did not. */
const char *stream_tls_failure(const struct stream *stream);

/* The buffer to append output to. */
struct buf *stream_output(struct stream *stream);

/* The same as appending, but much data is encrypted from where it is. */
void stream_write(struct stream *stream, struct bytes data);

bool stream_is_congested(struct stream *stream);
bool stream_is_flushed(struct stream *stream);

/* Writes what `from` has read to `to`, and pauses `from` while `to` is congested. */
void stream_forward(struct stream *from, struct stream *to, struct bytes data);

/* Stops and resumes reading from the socket. What was already read is still offered. */
void stream_pause(struct stream *stream);
void stream_resume(struct stream *stream);

/* Offers unconsumed input again, or goes on with a handshake that waited for a certificate. */
void stream_retry(struct stream *stream);

bool stream_has_ended(const struct stream *stream);

/* Whether the peer has neither said anything nor closed, as of this wake-up. */
bool stream_is_quiet(const struct stream *stream);

/* Ends our direction once the output is written. Only STREAM_CLOSED sends close_notify. */
void stream_shut(struct stream *stream, enum stream_end how);

/* Each writes what the socket takes at once, and drops the rest. Both take NULL. */
void stream_close(struct stream *stream);
void stream_reset(struct stream *stream);
