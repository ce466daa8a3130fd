#include "sandbox-glue/link/mux_stream.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static bool polls(int fd, short events)
{
    struct pollfd asked = {fd, events, 0};
    return poll(&asked, 1, 0) > 0;
}

static void end_direction(int *ending, int other)
{
    if (*ending >= 0 && *ending != other)
        close(*ending);
    *ending = -1;
}

/* A Unix socket has no reset. The worker ends a connection in good order by shutting its direction
 * and waiting for ours, so a socket that hangs up while ours is open has been cut. */
static bool was_cut(const struct mux_stream *mux_stream)
{
    struct pollfd state = {mux_stream->from, POLLOUT, 0}; /* macOS reports nothing unasked */
    return mux_stream->from == mux_stream->to && poll(&state, 1, 0) > 0 &&
           (state.revents & ~POLLOUT);
}

ssize_t mux_stream_read(struct mux_stream *mux_stream, void *into, size_t size)
{
    errno = EAGAIN;
    ssize_t count = mux_stream->is_readable || mux_stream->is_finishing
                        ? read(mux_stream->from, into, size)
                        : -1;
    mux_stream->is_readable = count == (ssize_t)size && !mux_stream->may_block;
    if (count > 0)
        return count;

    bool is_dry = count < 0 && (errno == EAGAIN || errno == EINTR);
    if (is_dry && !mux_stream->is_finishing)
        return MUX_STREAM_WAITS;
    /* A terminal that has lost its other side says EIO. */
    if (count < 0 ? !is_dry && errno != EIO : was_cut(mux_stream))
        return MUX_STREAM_FAILED;
    end_direction(&mux_stream->from, mux_stream->to);
    return MUX_STREAM_ENDED;
}

bool mux_stream_hold(struct mux_stream *mux_stream, struct bytes data)
{
    size_t held = mux_stream_held(mux_stream);
    if (data.len > MUX_STREAM_WINDOW - held ||
        !(mux_stream->held || (mux_stream->held = malloc(MUX_STREAM_WINDOW))))
        return false;
    if (data.len > MUX_STREAM_WINDOW - mux_stream->held_end) {
        memmove(mux_stream->held, mux_stream->held + mux_stream->held_start, held);
        mux_stream->held_start = 0;
        mux_stream->held_end = held;
    }
    memcpy(mux_stream->held + mux_stream->held_end, data.ptr, data.len);
    mux_stream->held_end += data.len;
    return true;
}

/* A descriptor that blocks promises, when it is ready, to take no more than PIPE_BUF at once. */
static void write_held(struct mux_stream *mux_stream)
{
    while (mux_stream_held(mux_stream) &&
           (!mux_stream->may_block || polls(mux_stream->to, POLLOUT))) {
        size_t size = size_min(mux_stream_held(mux_stream),
                               mux_stream->may_block ? PIPE_BUF : MUX_STREAM_WINDOW);
        ssize_t count = write(mux_stream->to, mux_stream->held + mux_stream->held_start, size);
        if (count <= 0) {
            mux_stream->is_unwritable = errno != EAGAIN && errno != EINTR;
            return;
        }
        mux_stream->held_start += (size_t)count;
    }
}

size_t mux_stream_write(struct mux_stream *mux_stream)
{
    size_t before = mux_stream_held(mux_stream);
    if (mux_stream->to >= 0 && !mux_stream->is_unwritable)
        write_held(mux_stream);
    if (mux_stream->to >= 0 && !mux_stream->is_unwritable && mux_stream_held(mux_stream))
        return before - mux_stream_held(mux_stream);

    free(mux_stream->held);
    mux_stream->held = NULL;
    mux_stream->held_start = mux_stream->held_end = 0;
    if (mux_stream->peer_has_ended && mux_stream->to >= 0) {
        if (mux_stream->to == mux_stream->from)
            shutdown(mux_stream->to, SHUT_WR);
        end_direction(&mux_stream->to, mux_stream->from);
    }
    return before;
}

bool mux_stream_is_delivered(const struct mux_stream *mux_stream)
{
    return mux_stream->to < 0 || mux_stream->is_unwritable ||
           (mux_stream_held(mux_stream) == 0 &&
            (setsockopt(mux_stream->to, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){1}, sizeof(int)) !=
                 0 ||
             polls(mux_stream->to, POLLOUT)));
}

void mux_stream_free(struct mux_stream *mux_stream)
{
    if (mux_stream->to >= 0 && mux_stream->peer_has_cut && !mux_stream->may_block)
        setsockopt(mux_stream->to, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
    end_direction(&mux_stream->from, mux_stream->to);
    end_direction(&mux_stream->to, -1);
    if (mux_stream->handle)
        *mux_stream->handle = NULL;
    list_remove(&mux_stream->node);
    free(mux_stream->held);
    free(mux_stream);
}
