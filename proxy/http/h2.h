/* HTTP/2 (RFC 9113) over nghttp2, in either role and without I/O: bytes in, neutral messages out.
 * The limits that nghttp2 leaves to its user are kept here. */
#pragma once

#include "base/list.h"
#include "proxy/http/message.h"

enum { H2_MOST_STREAMS = 100 };

#define H2_PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

struct h2;

/* Embedded in whatever its owner keeps for a stream, and zeroed to begin with. */
struct h2_stream {
    struct node node;
    struct h2 *h2; /* NULL once it is closed, after which calls on it do nothing */
    int32_t id;
    bool answers_head, has_head, has_ended; /* of the peer's message */
    size_t owed;                            /* credit for bytes that are not passed on yet */

    struct buf out;
    struct head *trailers;
    enum { H2_SILENT, H2_SENDING, H2_ENDING, H2_CUTTING } sending;
    bool is_deferred, wants_drain;
};

enum h2_closing {
    H2_DONE,
    H2_RESET,
    H2_REFUSED, /* the peer says that it did not act on it */
    H2_LOST,    /* with its connection */
};

struct h2_events {
    struct h2_stream *(*opened)(void *owner); /* by a client; for the server's role only */
    void (*head)(struct h2_stream *stream, const struct head *head);
    void (*flawed)(struct h2_stream *stream, struct flaw flaw);

    /* Says whether it was passed on. If not, the peer gets no credit until h2_resume(). */
    bool (*data)(struct h2_stream *stream, struct bytes data);

    void (*end)(struct h2_stream *stream, const struct fields *trailers);
    void (*drained)(struct h2_stream *stream);
    void (*closed)(struct h2_stream *stream, enum h2_closing how);

    /* There may be something for h2_transmit(), which is not to be called from any of these. */
    void (*has_output)(void *owner);
};

struct h2 *h2_new(bool is_server, size_t head_limit, const struct h2_events *events, void *owner);

/* Closes the streams that are left, as lost. Not to be called from an event. */
void h2_free(struct h2 *h2);

void h2_receive(struct h2 *h2, struct bytes data);

/* As that, but only up to the end of one frame. Returns how much it consumed. */
MUST_CHECK size_t h2_receive_frame(struct h2 *h2, struct bytes data);

/* Appends some frames. False if there were none. */
bool h2_transmit(struct h2 *h2, struct buf *out);

/* Lets the open streams finish, and takes no more. */
void h2_go_away(struct h2 *h2);

/* Makes the peer say something, if it is still there. */
void h2_probe(struct h2 *h2);

size_t h2_backlog(const struct h2 *h2); /* the frames other than DATA that wait for h2_transmit() */
bool h2_is_over(const struct h2 *h2);   /* once the output is written, the connection can close */
bool h2_is_in_head(const struct h2 *h2);
bool h2_knows_peer(const struct h2 *h2); /* its SETTINGS have come */
size_t h2_stream_count(const struct h2 *h2);

/* How many streams a client may have open in all; 0 once it may open no more. */
size_t h2_stream_limit(const struct h2 *h2);

/* For the client's role. The stream counts from now, and its request is to follow at once. */
void h2_open_stream(struct h2 *h2, struct h2_stream *stream);

void h2_send_head(struct h2_stream *stream, const struct head *head);

/* False if enough is queued; `drained` then says when to go on. */
MUST_CHECK bool h2_send_data(struct h2_stream *stream, struct bytes data);
void h2_send_end(struct h2_stream *stream, const struct fields *trailers);

void h2_resume(struct h2_stream *stream);

/* Ends the stream so that the peer sees a failure. */
void h2_abort(struct h2_stream *stream);
