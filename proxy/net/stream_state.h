/* The inside of a stream, shared by its two files: stream.c has the socket, and stream_tls.c the
 * TLS in between. */
#pragma once

#include "proxy/net/loop.h"
#include "proxy/net/stream.h"

#define READ_SIZE (256 * KIB) /* at most, for each wake-up, which keeps connections fair */
#define PLENTY    (4 * MIB) /* with less than this in buffers, speed counts for more than memory */

struct stream {
    int fd;
    enum stream_role role;
    const struct stream_events *events;
    void *owner;
    struct watch reader, writer;
    struct task flush, retry;

    struct buf in;       /* plaintext that the owner has not consumed */
    struct buf out;      /* plaintext to encrypt */
    struct buf wire_in;  /* ciphertext that OpenSSL has not consumed */
    struct buf wire_out; /* for the socket */
    struct bytes feed;   /* ciphertext, for the length of a call into OpenSSL */

    SSL *ssl;
    const char *tls_failure;
    size_t provoked;
    unsigned feedings; /* reads by OpenSSL */
    bool is_behind;    /* a turn ended before all input was handled, so no more is read */
    bool secured, is_reading, paused, wants_drain, unwritable, has_spoken;
    enum { READING, END_SEEN, END_TOLD } input;
    enum { WRITING, SHUTTING, SHUT } output;
    enum stream_end input_end, output_end;
};

static inline bool is_open(const struct stream *stream)
{
    return stream->fd >= 0;
}

void stream_end_input(struct stream *stream, enum stream_end how);

/* Leaves the input that is in `in` and `wire_in` for a later turn. */
void stream_fall_behind(struct stream *stream);

/* Offers plaintext to the owner. It is in a buffer that all streams share, and is wiped from there
 * if it is an upstream's, which may have echoed a key. */
void stream_deliver(struct stream *stream, char *data, size_t size);

void stream_decrypt(struct stream *stream, struct bytes received);

/* From `out` to `wire_out`, up to a limit. True if that left some behind. */
bool stream_encrypt(struct stream *stream);

/* Puts `data` behind all that into `wire_out`. False if it is better left to `out`. */
bool stream_encrypt_at_once(struct stream *stream, struct bytes data);
