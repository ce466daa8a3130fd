#include "sandbox-glue/link/mux.h"

#include <errno.h>
#include <fcntl.h>
#include <nghttp2/nghttp2.h>
#include <stdlib.h>
#include <unistd.h>

#include "sandbox-glue/link/mux_stream.h"

/* The peer may not have heard yet that some have ended, and needs a few for answers. */
enum { SPARE_MUX_STREAMS = 64, MOST_QUEUED_FRAMES = 16 * MUX_MOST_STREAMS };

#define FIELD(name, value, length)                                                                 \
    ((nghttp2_nv){(uint8_t *)(name), (uint8_t *)(value), sizeof(name) - 1, length, 0})

/* NOLINTNEXTLINE(readability-redundant-declaration): an older nghttp2 has no such limit */
__attribute__((weak)) void nghttp2_option_set_stream_reset_rate_limit(nghttp2_option *, uint64_t,
                                                                      uint64_t);

static struct {
    nghttp2_session *session;
    int in, out;
    mux_acceptor *accept;
    struct list mux_streams;
    bool is_blocked, has_heard;

    char name[32]; /* of the stream whose head is being read */
    size_t name_length;
} mux;

static void never_block(int fd)
{
    if (fd >= 0)
        fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

static struct mux_stream *mux_stream_of(int32_t id)
{
    return nghttp2_session_get_stream_user_data(mux.session, id);
}

static struct mux_stream *add_mux_stream(struct mux_stream_ends ends)
{
    struct mux_stream *mux_stream = calloc(1, sizeof *mux_stream);
    if (!mux_stream)
        abort();
    *mux_stream =
        (struct mux_stream){.from = ends.from, ends.to, ends.handle, .may_block = ends.may_block};
    if (!ends.may_block) {
        never_block(ends.from);
        never_block(ends.to);
    }
    if (ends.handle)
        *ends.handle = mux_stream;
    list_append(&mux.mux_streams, &mux_stream->node);
    return mux_stream;
}

static void cut(int32_t id)
{
    nghttp2_submit_rst_stream(mux.session, 0, id, NGHTTP2_CONNECT_ERROR);
}

static ssize_t provide(UNUSED nghttp2_session *session, UNUSED int32_t id, uint8_t *into,
                       size_t size, uint32_t *flags, nghttp2_data_source *source, UNUSED void *user)
{
    struct mux_stream *mux_stream = source->ptr;
    ssize_t count =
        mux_stream->from < 0 ? MUX_STREAM_ENDED : mux_stream_read(mux_stream, into, size);
    mux_stream->is_waiting = count == MUX_STREAM_WAITS;
    if (count == MUX_STREAM_ENDED)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return count == MUX_STREAM_WAITS    ? NGHTTP2_ERR_DEFERRED
           : count == MUX_STREAM_FAILED ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE
                                        : count;
}

static ssize_t transmit(UNUSED nghttp2_session *session, const uint8_t *data, size_t size,
                        UNUSED int flags, UNUSED void *user)
{
    ssize_t count = write(mux.out, data, size);
    mux.is_blocked = count < 0 && (errno == EAGAIN || errno == EINTR);
    return count >= 0       ? count
           : mux.is_blocked ? NGHTTP2_ERR_WOULDBLOCK
                            : NGHTTP2_ERR_CALLBACK_FAILURE;
}

static int on_field(UNUSED nghttp2_session *session, UNUSED const nghttp2_frame *frame,
                    const uint8_t *name, size_t name_length, const uint8_t *value, size_t length,
                    UNUSED uint8_t flags, UNUSED void *user)
{
    if (bytes_is(bytes_at(name, name_length), ":authority") && length <= sizeof mux.name)
        memcpy(mux.name, value, mux.name_length = length);
    return 0;
}

static void accept_mux_stream(int32_t id)
{
    struct mux_stream_ends ends = {.from = -1, .to = -1};
    struct bytes name = bytes_at(mux.name, mux.name_length);
    mux.name_length = 0;
    if (mux.mux_streams.count >= MUX_MOST_STREAMS + SPARE_MUX_STREAMS || !mux.accept(name, &ends)) {
        cut(id);
        return;
    }
    struct mux_stream *mux_stream = add_mux_stream(ends);
    mux_stream->id = id;
    mux_stream->is_attached =
        nghttp2_session_set_stream_user_data(mux.session, id, mux_stream) == 0 &&
        nghttp2_submit_response(mux.session, id, &FIELD(":status", "200", 3), 1,
                                &(nghttp2_data_provider){{.ptr = mux_stream}, provide}) == 0;
    if (!mux_stream->is_attached)
        nghttp2_session_set_stream_user_data(mux.session, id, NULL);
}

static int on_frame(UNUSED nghttp2_session *session, const nghttp2_frame *frame, UNUSED void *user)
{
    int32_t id = frame->hd.stream_id;
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        accept_mux_stream(id);
    if ((frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
        frame->hd.flags & NGHTTP2_FLAG_END_STREAM && mux_stream_of(id))
        mux_stream_of(id)->peer_has_ended = true;
    return 0;
}

/* The connection's credit goes back at once, so that a stalled stream holds up no other. */
static int on_data(nghttp2_session *session, UNUSED uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, UNUSED void *user)
{
    struct mux_stream *mux_stream = mux_stream_of(id);
    if (mux_stream && !mux_stream_hold(mux_stream, bytes_at(data, size)))
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    return nghttp2_session_consume_connection(session, size) ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int on_closed(UNUSED nghttp2_session *session, int32_t id, UNUSED uint32_t code,
                     UNUSED void *user)
{
    struct mux_stream *mux_stream = mux_stream_of(id);
    if (mux_stream) {
        mux_stream->is_attached = mux_stream->is_waiting = false;
        mux_stream->peer_has_cut = !mux_stream->peer_has_ended;
    }
    return 0;
}

static bool make_session(void)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *option = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&option) == 0) {
        nghttp2_session_callbacks_set_send_callback(callbacks, transmit);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_closed);
        nghttp2_option_set_no_auto_window_update(option, true);
        nghttp2_option_set_no_closed_streams(option, true);
        /* A sandbox that resets its connections without end wears out only its own bridge. */
        if (nghttp2_option_set_stream_reset_rate_limit)
            nghttp2_option_set_stream_reset_rate_limit(option, UINT32_MAX, UINT32_MAX);
        (mux.accept ? nghttp2_session_server_new2
                    : nghttp2_session_client_new2)(&mux.session, callbacks, NULL, option);
    }
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(option);
    return mux.session;
}

bool mux_begin(int in, int out, mux_acceptor *accept)
{
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, MUX_STREAM_WINDOW},
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MUX_MOST_STREAMS + SPARE_MUX_STREAMS},
    };
    mux.in = in;
    mux.out = out;
    mux.accept = accept;
    never_block(in);
    never_block(out);
    return make_session() &&
           nghttp2_submit_settings(mux.session, 0, settings, COUNT(settings)) == 0 &&
           nghttp2_session_set_local_window_size(mux.session, 0, 0, 16 * MUX_STREAM_WINDOW) == 0;
}

void mux_end(void)
{
    nghttp2_session_del(mux.session);
    LIST_EACH (struct mux_stream, mux_stream, &mux.mux_streams, node) {
        mux_stream->peer_has_cut = true;
        mux_stream_free(mux_stream);
    }
    memset(&mux, 0, sizeof mux);
}

bool mux_has_room(void)
{
    return mux.mux_streams.count < MUX_MOST_STREAMS;
}

void mux_open(const char *name, struct mux_stream_ends ends)
{
    const nghttp2_nv head[] = {FIELD(":method", "CONNECT", 7),
                               FIELD(":authority", name, strlen(name))};
    struct mux_stream *mux_stream = add_mux_stream(ends);
    mux_stream->id = mux.mux_streams.count > MUX_MOST_STREAMS + SPARE_MUX_STREAMS
                         ? -1
                         : nghttp2_submit_request(
                               mux.session, NULL, head, COUNT(head),
                               &(nghttp2_data_provider){{.ptr = mux_stream}, provide}, mux_stream);
    mux_stream->is_attached = mux_stream->id > 0;
    if (!mux_stream->is_attached)
        mux_stream_free(mux_stream);
}

static void resume(struct mux_stream *mux_stream)
{
    mux_stream->is_waiting = false;
    nghttp2_session_resume_data(mux.session, mux_stream->id);
}

void mux_finish(struct mux_stream *mux_stream)
{
    if (mux_stream && mux_stream->is_attached) {
        mux_stream->is_finishing = true;
        resume(mux_stream);
    }
}

bool mux_is_sent(size_t spared)
{
    size_t sending = 0;
    LIST_EACH (struct mux_stream, mux_stream, &mux.mux_streams, node)
        sending += mux_stream->is_attached && mux_stream->from >= 0;
    return sending <= spared;
}

bool mux_ping(void)
{
    bool has_heard = mux.has_heard;
    mux.has_heard = false;
    nghttp2_submit_ping(mux.session, 0, NULL);
    return has_heard;
}

/* What came before a cut still reaches a client, as it would over TCP. The worker gets no such
 * grace: it must hear at once that its client has left. */
static bool is_over(const struct mux_stream *mux_stream)
{
    if (mux_stream->is_attached)
        return false;
    return mux_stream->peer_has_cut ? mux.accept || mux_stream_is_delivered(mux_stream)
                                    : mux_stream_held(mux_stream) == 0;
}

static void tend(struct mux_stream *mux_stream)
{
    size_t written = mux_stream_write(mux_stream);
    if (is_over(mux_stream)) {
        mux_stream_free(mux_stream);
    } else if (written && mux_stream->is_unwritable && mux_stream->from < 0) {
        cut(mux_stream->id); /* no sooner, as whoever refused our bytes may have said why */
    } else if (written && mux_stream->is_attached) {
        nghttp2_session_consume_stream(mux.session, mux_stream->id, written);
    }
}

static bool receive(void)
{
    static uint8_t data[MUX_STREAM_WINDOW];
    ssize_t count = read(mux.in, data, sizeof data);
    if (count < 0)
        return errno == EAGAIN || errno == EINTR;
    mux.has_heard = true;
    return count > 0 && nghttp2_session_mem_recv(mux.session, data, (size_t)count) == count;
}

/* Sending can close a stream, whose end is due before anybody waits. */
static bool move(void)
{
    LIST_EACH (struct mux_stream, mux_stream, &mux.mux_streams, node)
        tend(mux_stream);
    if (nghttp2_session_send(mux.session) != 0)
        return false;
    LIST_EACH (struct mux_stream, mux_stream, &mux.mux_streams, node)
        if (is_over(mux_stream))
            mux_stream_free(mux_stream);
    return nghttp2_session_want_read(mux.session) &&
           nghttp2_session_get_outbound_queue_size(mux.session) < MOST_QUEUED_FRAMES;
}

bool mux_turn(struct pollfd *own, size_t own_count, int timeout)
{
    static struct pollfd fds[2 + MUX_MOST_OWN_FDS + 2 * (MUX_MOST_STREAMS + SPARE_MUX_STREAMS)];
    static struct mux_stream *readers[COUNT(fds)];
    size_t mux_streams_before = mux.mux_streams.count, count = 2 + own_count;
    if (!move())
        return false;

    fds[0] = (struct pollfd){mux.in, POLLIN, 0};
    fds[1] = (struct pollfd){mux.is_blocked ? mux.out : -1, POLLOUT, 0};
    for (size_t i = 0; i < own_count; i++)
        fds[2 + i] = (struct pollfd){own[i].fd, own[i].events, 0};
    LIST_EACH (struct mux_stream, mux_stream, &mux.mux_streams, node) {
        if (mux_stream->is_waiting) {
            readers[count] = mux_stream;
            fds[count++] = (struct pollfd){mux_stream->from, POLLIN, 0};
        }
        if (mux_stream_held(mux_stream) || mux_stream->peer_has_cut) {
            readers[count] = NULL;
            fds[count++] = (struct pollfd){mux_stream->to, POLLOUT, 0};
        }
    }
    if (poll(fds, (nfds_t)count, mux.mux_streams.count < mux_streams_before ? 0 : timeout) < 0 &&
        errno != EINTR)
        return false;

    for (size_t i = 0; i < own_count; i++)
        own[i].revents = fds[2 + i].revents;
    for (size_t i = 2 + own_count; i < count; i++)
        if (fds[i].revents && readers[i]) {
            readers[i]->is_readable = true;
            resume(readers[i]);
        }
    return !fds[0].revents || receive();
}
