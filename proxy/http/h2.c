/* The connection, and what arrives on it. */
#include <sodium.h>
#include <stdlib.h>

#include "proxy/http/h2_state.h"

/* A stream's window bounds what it can make us hold. The connection's is returned at once, so that
 * a stalled stream does not block the others. */
#define CLIENT_WINDOW     (256 * KIB)
#define UPSTREAM_WINDOW   (512 * KIB)
#define CONNECTION_WINDOW (16 * MIB)

/* A head within this many times the limit is told that it is too large; a larger one is reset. */
enum { BOMB_FACTOR = 8 };

/* Not every nghttp2 has these, and Debian backports some without changing the version, so they are
 * probed for, at run time. */
/* NOLINTBEGIN(readability-redundant-declaration) */
__attribute__((weak)) void
nghttp2_option_set_stream_reset_rate_limit(nghttp2_option *option, uint64_t burst, uint64_t rate);
__attribute__((weak)) void nghttp2_option_set_max_continuations(nghttp2_option *option, size_t val);
__attribute__((weak)) void
nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(nghttp2_option *option, int val);
/* NOLINTEND(readability-redundant-declaration) */

static struct h2_stream *stream_for(const struct h2 *h2, int32_t id)
{
    return nghttp2_session_get_stream_user_data(h2->session, id);
}

void h2_fail(struct h2 *h2, uint32_t code)
{
    if (!h2->has_failed)
        nghttp2_session_terminate_session(h2->session, code);
    h2->has_failed = true;
}

static void close_stream(struct h2_stream *stream, enum h2_closing how)
{
    const struct h2_events *events = stream->h2->events;
    stream->h2 = NULL;
    list_remove(&stream->node);
    buf_free(&stream->out);
    free(stream->trailers);
    events->closed(stream, how);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *owner)
{
    struct h2 *h2 = owner;
    int32_t id = frame->hd.stream_id;
    h2_block_free(&h2->block);
    if (!h2->is_server || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;

    /* Whether nghttp2 reads on after a client's GOAWAY depends on how the bytes arrive. */
    if (h2->streams.count >= H2_MOST_STREAMS || h2->is_going_away)
        return nghttp2_submit_rst_stream(session, 0, id, NGHTTP2_REFUSED_STREAM);
    struct h2_stream *stream = h2->events->opened(h2->owner);
    h2_open_stream(h2, stream);
    stream->id = id;
    return nghttp2_session_set_stream_user_data(session, id, stream);
}

static void note_provoked_reset(struct h2 *h2)
{
    if (!h2_budget_admit_reset(&h2->budget, clock_steady()))
        h2_fail(h2, NGHTTP2_ENHANCE_YOUR_CALM);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length,
                     UNUSED uint8_t flags, void *owner)
{
    struct h2 *h2 = owner;
    h2_block_add(&h2->block, bytes_at(name, name_length), bytes_at(value, value_length),
                 h2->head_limit);
    if (h2->block.size / BOMB_FACTOR <= h2->head_limit)
        return 0;

    /* nghttp2 reads each value through to check it, and one byte can stand for 4 KiB. After this it
     * only keeps its table in step. */
    h2_block_free(&h2->block);
    nghttp2_submit_rst_stream(session, 0, frame->hd.stream_id, NGHTTP2_ENHANCE_YOUR_CALM);
    note_provoked_reset(h2);
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static void end_message(struct h2_stream *stream, const struct fields *trailers)
{
    stream->has_ended = true;
    stream->h2->events->end(stream, trailers);
}

static void on_block(struct h2 *h2, struct h2_stream *stream, bool ends_stream)
{
    struct field storage[MOST_FIELDS];
    struct head head = {.fields.items = storage, .is_whole = ends_stream};
    bool is_trailers = stream->has_head;
    struct flaw flaw =
        is_trailers     ? h2_read_trailers(&h2->block, h2->head_limit, &head)
        : h2->is_server ? h2_read_request(&h2->block, h2->head_limit, &head)
                        : h2_read_response(&h2->block, h2->head_limit, stream->answers_head, &head);

    stream->has_head |= h2->is_server || head.status >= 200;
    if (flaw.kind) {
        h2->events->flawed(stream, flaw);
        return;
    }
    if (!is_trailers)
        h2->events->head(stream, &head);
    if (ends_stream)
        end_message(stream, is_trailers ? &head.fields : &(struct fields){0});
}

static int on_frame(UNUSED nghttp2_session *session, const nghttp2_frame *frame, void *owner)
{
    struct h2 *h2 = owner;
    struct h2_stream *stream = stream_for(h2, frame->hd.stream_id);
    bool ends_stream = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;

    h2->knows_peer |= frame->hd.type == NGHTTP2_SETTINGS;
    h2->is_going_away |= frame->hd.type == NGHTTP2_GOAWAY;
    if (frame->hd.type == NGHTTP2_HEADERS) {
        if (stream && (h2->is_server || ends_stream || stream->has_head))
            h2_budget_earn(&h2->budget);
        if (stream)
            on_block(h2, stream, ends_stream);
        h2_block_free(&h2->block);
    } else if (frame->hd.type == NGHTTP2_DATA && stream && ends_stream) {
        end_message(stream, &(struct fields){0});
    }
    return 0;
}

static int on_invalid_frame(UNUSED nghttp2_session *session, const nghttp2_frame *frame,
                            UNUSED int error, void *owner)
{
    struct h2 *h2 = owner;
    if (frame->hd.type == NGHTTP2_HEADERS)
        h2_block_free(&h2->block);
    note_provoked_reset(h2);
    return 0;
}

static int on_data(nghttp2_session *session, UNUSED uint8_t flags, int32_t id, const uint8_t *data,
                   size_t length, void *owner)
{
    struct h2 *h2 = owner;
    struct h2_stream *stream = stream_for(h2, id);
    nghttp2_session_consume_connection(session, length);
    if (!stream || length == 0)
        return 0;

    h2_budget_earn(&h2->budget);
    stream->owed += length;
    if (h2->events->data(stream, bytes_at(data, length)))
        h2_resume(stream);
    return 0;
}

static int on_frame_sent(UNUSED nghttp2_session *session, const nghttp2_frame *frame, void *owner)
{
    if (frame->hd.type == NGHTTP2_DATA || frame->hd.type == NGHTTP2_HEADERS)
        h2_budget_note_sent(&((struct h2 *)owner)->budget, frame->hd.length);
    return 0;
}

/* A head that is too large to send would otherwise leave its stream waiting for ever. */
static int on_frame_not_sent(nghttp2_session *session, const nghttp2_frame *frame, int error,
                             UNUSED void *owner)
{
    if (frame->hd.type == NGHTTP2_HEADERS && error == NGHTTP2_ERR_FRAME_SIZE_ERROR &&
        frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        nghttp2_submit_rst_stream(session, 0, frame->hd.stream_id, NGHTTP2_INTERNAL_ERROR);
    return 0;
}

static int on_stream_closed(UNUSED nghttp2_session *session, int32_t id, uint32_t code, void *owner)
{
    struct h2_stream *stream = stream_for(owner, id);
    if (stream)
        close_stream(stream, code == NGHTTP2_REFUSED_STREAM                  ? H2_REFUSED
                             : code == NGHTTP2_NO_ERROR && stream->has_ended ? H2_DONE
                                                                             : H2_RESET);
    return 0;
}

static void start_session(struct h2 *h2)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&options) != 0)
        must(NULL);

    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, on_frame_not_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);

    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, 4 * h2->head_limit + 64 * KIB);
    /* nghttp2 counts time in whole seconds. With a second's worth more, our own limit comes first.
     */
    if (nghttp2_option_set_stream_reset_rate_limit)
        nghttp2_option_set_stream_reset_rate_limit(options, H2_BURST + H2_RESETS_PER_SECOND + 1,
                                                   H2_RESETS_PER_SECOND);
    if (nghttp2_option_set_max_continuations)
        nghttp2_option_set_max_continuations(options, h2->budget.most_continuations + 1);
    if (nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation)
        nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);

    if (h2->is_server
            ? nghttp2_session_server_new2(&h2->session, callbacks, h2, options)
            : nghttp2_session_client_new3(&h2->session, callbacks, h2, options, &h2_wiping_memory))
        must(NULL);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
}

struct h2 *h2_new(bool is_server, size_t head_limit, const struct h2_events *events, void *owner)
{
    struct h2 *h2 = NEW(struct h2);
    *h2 = (struct h2){.events = events, owner, head_limit, is_server};
    h2->frames.to_skip = is_server ? strlen(H2_PREFACE) : 0;
    h2_budget_init(&h2->budget, is_server, head_limit);
    start_session(h2);

    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, H2_MOST_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, is_server ? CLIENT_WINDOW : UPSTREAM_WINDOW},
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}, /* the last, as only a client says it */
    };
    if (nghttp2_submit_settings(h2->session, 0, settings, COUNT(settings) - is_server) != 0 ||
        nghttp2_session_set_local_window_size(h2->session, 0, 0, CONNECTION_WINDOW) != 0)
        must(NULL);
    note_output(h2);
    return h2;
}

void h2_free(struct h2 *h2)
{
    h2->has_failed = true;
    while (h2->streams.first)
        close_stream(OWNER(h2->streams.first, struct h2_stream, node), H2_LOST);
    nghttp2_session_del(h2->session);
    h2_block_free(&h2->block);
    free(h2);
}

static void admit_frame(struct h2 *h2, const struct h2_frame *frame)
{
    uint32_t error = h2->is_server ? h2_history_admit(&h2->history, frame) : NGHTTP2_NO_ERROR;
    if (error)
        h2_fail(h2, error);
    else if (!h2_budget_admit(&h2->budget, frame, clock_steady()))
        h2_fail(h2, NGHTTP2_ENHANCE_YOUR_CALM);
}

size_t h2_receive_frame(struct h2 *h2, struct bytes data)
{
    struct bytes rest = data;
    if (h2_frames_scan(&h2->frames, &rest))
        admit_frame(h2, &h2->frames.latest);

    size_t length = data.len - rest.len;
    ssize_t result = h2->has_failed
                         ? 0
                         : nghttp2_session_mem_recv(h2->session, (const uint8_t *)data.ptr, length);
    if (result < 0)
        h2_fail(h2, result == NGHTTP2_ERR_BAD_CLIENT_MAGIC ? NGHTTP2_PROTOCOL_ERROR
                                                           : NGHTTP2_ENHANCE_YOUR_CALM);
    note_output(h2);
    return h2->has_failed ? data.len : length;
}

void h2_receive(struct h2 *h2, struct bytes data)
{
    while (data.len)
        bytes_take(&data, h2_receive_frame(h2, data));
}

bool h2_transmit(struct h2 *h2, struct buf *out)
{
    const uint8_t *frames;
    ssize_t length = nghttp2_session_mem_send(h2->session, &frames);
    h2->has_failed |= length < 0;
    if (length <= 0)
        return false;
    buf_add(out, bytes_at(frames, (size_t)length));

    /* nghttp2 is done with these bytes, but would keep them until it next sends as many. */
    if (!h2->is_server)
        sodium_memzero((void *)frames, (size_t)length);
    return true;
}

void h2_go_away(struct h2 *h2)
{
    if (!h2->is_going_away)
        nghttp2_submit_goaway(h2->session, 0, nghttp2_session_get_last_proc_stream_id(h2->session),
                              NGHTTP2_NO_ERROR, NULL, 0);
    h2->is_going_away = true;
    note_output(h2);
}

/* SETTINGS must be answered just as PING must, and gRPC servers do not count it against us. */
void h2_probe(struct h2 *h2)
{
    nghttp2_submit_settings(h2->session, 0, NULL, 0);
    note_output(h2);
}

size_t h2_backlog(const struct h2 *h2)
{
    return nghttp2_session_get_outbound_queue_size(h2->session);
}

bool h2_is_over(const struct h2 *h2)
{
    return h2->has_failed ||
           !(nghttp2_session_want_read(h2->session) || nghttp2_session_want_write(h2->session));
}

bool h2_is_in_head(const struct h2 *h2)
{
    return h2_frames_are_in_head(&h2->frames);
}

bool h2_knows_peer(const struct h2 *h2)
{
    return h2->knows_peer;
}

size_t h2_stream_count(const struct h2 *h2)
{
    return h2->streams.count;
}

/* Until the server has named its limit, one stream is all that is sure to be within it. */
size_t h2_stream_limit(const struct h2 *h2)
{
    if (h2->is_going_away || h2_is_over(h2) ||
        nghttp2_session_get_next_stream_id(h2->session) > INT32_MAX)
        return 0;
    size_t theirs =
        nghttp2_session_get_remote_settings(h2->session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    return h2->knows_peer ? size_max(1, size_min(theirs, H2_MOST_STREAMS)) : 1;
}
