#include "proxy/net/stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sodium.h>
#include <sys/socket.h>

#include "proxy/net/sockets.h"
#include "proxy/net/stream_state.h"

#define SHORT_READ (64 * KIB)
#define HIGH_WATER (32 * KIB)

void stream_end_input(struct stream *stream, enum stream_end how)
{
    if (stream->input == READING) {
        stream->input = END_SEEN;
        stream->input_end = how;
    }
    watch_stop(&stream->reader);
}

void stream_fall_behind(struct stream *stream)
{
    stream->is_behind = true;
    task_defer(&stream->retry);
}

/* Offers plaintext until the owner wants more, closes the stream, starts TLS on it, or has used up
 * the turn. */
static void deliver(struct stream *stream, struct bytes data)
{
    AUTO_BUF joined = buf_take(&stream->in);
    if (buf_len(&joined)) {
        buf_add(&joined, data);
        data = buf_view(&joined);
    }

    const SSL *layer = stream->ssl;
    while (data.len && !stream->is_behind) {
        size_t used = stream->events->data(stream->owner, data);
        bytes_take(&data, used);
        if (!is_open(stream))
            return;
        if (!used || stream->ssl != layer)
            break;
        if (data.len && loop_turn_is_over())
            stream_fall_behind(stream);
    }

    if (stream->ssl != layer) {
        buf_add(&stream->wire_in, data);
    } else if (stream->is_behind ? buf_len(&joined) : data.len == buf_len(&joined)) {
        buf_consume(&joined, buf_len(&joined) - data.len);
        stream->in = buf_take(&joined);
    } else {
        buf_add(&stream->in, data);
    }
}

bool stream_should_yield(struct bytes data, struct bytes rest)
{
    return rest.len && rest.len < data.len && loop_turn_is_over();
}

void stream_deliver(struct stream *stream, char *data, size_t size)
{
    deliver(stream, bytes_at(data, size));
    if (stream->role == STREAM_UPSTREAM && size)
        sodium_memzero(data, size);
}

static void process(struct stream *stream, char *received, size_t size)
{
    if (stream->ssl)
        stream_decrypt(stream, bytes_at(received, size));
    else
        stream_deliver(stream, received, size);

    if (is_open(stream) && stream->input == END_SEEN && !stream->is_behind) {
        stream->input = END_TOLD;
        stream->events->ended(stream->owner, stream->input_end);
    }
}

static void on_retry(void *owner)
{
    struct stream *stream = owner;
    if (stream->is_behind && !stream->paused)
        stream_resume(stream);
    stream->is_behind = false;
    process(stream, NULL, 0);
}

/* A Unix socket has no reset. Our own ends of one shut it first, unless they mean a cut. */
static bool was_dropped(const struct stream *stream)
{
    struct pollfd state = {stream->fd, POLLOUT, 0}; /* macOS reports nothing unasked */
    return stream->output != SHUT && poll(&state, 1, 0) > 0 && (state.revents & ~POLLOUT);
}

static void on_readable(void *owner)
{
    static char received[READ_SIZE];
    struct stream *stream = owner;

    /* Most pauses end within their wake-up, so the kernel hears of one only when it has to. */
    if (stream->paused || stream->is_behind) {
        watch_stop(&stream->reader);
        return;
    }

    /* A long read is cheaper, but all of it has to be held if its reader stalls. */
    ssize_t count = recv(stream->fd, received, buf_total() < PLENTY ? READ_SIZE : SHORT_READ, 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;

    /* A failed write has used up the socket's error, and what is left of it looks like a FIN. */
    if (count <= 0)
        stream_end_input(stream, count || stream->ssl || stream->unwritable || was_dropped(stream)
                                     ? STREAM_CUT
                                     : STREAM_CLOSED);
    process(stream, received, count > 0 ? (size_t)count : 0);
}

/* True if more is ready to be sent. */
static bool transmit(struct stream *stream)
{
    bool has_more = stream_encrypt(stream);
    struct bytes data = buf_view(&stream->wire_out);
    ssize_t count = data.len && !stream->unwritable ? send(stream->fd, data.ptr, data.len, 0) : 0;
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        stream->unwritable = true;

    if (stream->unwritable)
        buf_free(&stream->wire_out);
    else if (count > 0)
        buf_consume(&stream->wire_out, (size_t)count);
    return has_more || buf_len(&stream->wire_out);
}

static void on_flush(void *owner)
{
    struct stream *stream = owner;
    if (transmit(stream)) {
        watch_start(&stream->writer);
        return;
    }
    watch_stop(&stream->writer);

    /* An upstream that refused our bytes may have said why, so its end is left to the reader. */
    bool has_said_all = stream->input != READING && !stream->is_behind;
    if (stream->unwritable && (stream->role == STREAM_CLIENT || has_said_all)) {
        watch_stop(&stream->reader);
        stream->input = END_TOLD;
        stream->events->ended(stream->owner, STREAM_CUT);
        return;
    }
    if (stream->output == SHUTTING) {
        stream->output = SHUT;
        shutdown(stream->fd, SHUT_WR);
    }
    if (stream->wants_drain && !stream->unwritable) {
        stream->wants_drain = false;
        if (stream->events->drained)
            stream->events->drained(stream->owner);
    }
}

struct stream *stream_open(int fd, enum stream_role role)
{
    struct stream *stream = NEW(struct stream);
    stream->fd = fd;
    stream->role = role;
    stream->in.care = stream->out.care = stream->wire_out.care =
        role == STREAM_UPSTREAM ? BUF_WIPED : BUF_PLAIN;
    stream->flush = TASK(on_flush, stream);
    stream->retry = TASK(on_retry, stream);
    watch_init(&stream->reader, WATCH_READ, fd, on_readable, stream);
    watch_init(&stream->writer, WATCH_WRITE, fd, on_flush, stream);

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    watch_start(&stream->reader);
    return stream;
}

void stream_hand_to(struct stream *stream, const struct stream_events *events, void *owner)
{
    stream->events = events;
    stream->owner = owner;
}

struct address stream_address(const struct stream *stream)
{
    return socket_address(stream->fd);
}

struct buf *stream_output(struct stream *stream)
{
    task_schedule(&stream->flush);
    return stream->ssl ? &stream->out : &stream->wire_out;
}

void stream_write(struct stream *stream, struct bytes data)
{
    struct buf *out = stream_output(stream);
    if (!stream_encrypt_at_once(stream, data))
        buf_add(out, data);
}

static bool holds_more_than(struct stream *stream, size_t limit)
{
    bool more = buf_len(&stream->out) + buf_len(&stream->wire_out) > limit || stream->unwritable;
    stream->wants_drain |= more;
    return more;
}

bool stream_is_congested(struct stream *stream)
{
    return holds_more_than(stream, HIGH_WATER);
}

bool stream_is_flushed(struct stream *stream)
{
    stream->wants_drain |= stream->output == SHUTTING;
    return !holds_more_than(stream, 0) && stream->output != SHUTTING;
}

void stream_pause(struct stream *stream)
{
    stream->paused = true;
}

void stream_resume(struct stream *stream)
{
    stream->paused = false;
    if (stream->input == READING)
        watch_start(&stream->reader);
}

void stream_retry(struct stream *stream)
{
    task_schedule(&stream->retry);
}

bool stream_has_ended(const struct stream *stream)
{
    return stream->input == END_TOLD;
}

bool stream_is_quiet(const struct stream *stream)
{
    char byte;
    return !stream->is_behind && (watch_was_quiet(&stream->reader) ||
                                  (recv(stream->fd, &byte, 1, MSG_PEEK) < 0 && errno == EAGAIN));
}

void stream_shut(struct stream *stream, enum stream_end how)
{
    if (stream->output != WRITING)
        return;
    stream->output = SHUTTING;
    stream->output_end = how;
    task_schedule(&stream->flush);
}

void stream_close(struct stream *stream)
{
    if (!stream || !is_open(stream))
        return;
    while (transmit(stream) && buf_len(&stream->wire_out) == 0)
        ;

    watch_stop(&stream->reader);
    watch_stop(&stream->writer);
    task_cancel(&stream->flush);
    task_cancel(&stream->retry);
    release_fd(&stream->fd);
    SSL_free(stream->ssl);
    buf_free(&stream->in);
    buf_free(&stream->out);
    buf_free(&stream->wire_in);
    buf_free(&stream->wire_out);
    loop_free_later(stream);
}

void stream_reset(struct stream *stream)
{
    if (stream)
        setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
    stream_close(stream);
}

void stream_forward(struct stream *from, struct stream *to, struct bytes data)
{
    stream_write(to, data);
    if (stream_is_congested(to))
        stream_pause(from);
}
