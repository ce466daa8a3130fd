/* What an owner does with a stream: sends its message, returns credit, or aborts it. */
#include "proxy/http/h2_state.h"

#define HIGH_WATER (32 * KIB)

static uint32_t end_of_data(struct h2_stream *stream)
{
    if (!stream->trailers)
        return NGHTTP2_DATA_FLAG_EOF;

    struct h2_list list;
    h2_write_fields(stream->trailers, &list);
    bool follows = list.count && nghttp2_submit_trailer(stream->h2->session, stream->id, list.items,
                                                        list.count) == 0;
    return NGHTTP2_DATA_FLAG_EOF | (follows ? NGHTTP2_DATA_FLAG_NO_END_STREAM : 0);
}

static ssize_t provide_data(UNUSED nghttp2_session *session, UNUSED int32_t id, uint8_t *into,
                            size_t room, uint32_t *flags, nghttp2_data_source *source,
                            UNUSED void *owner)
{
    struct h2_stream *stream = source->ptr;
    struct bytes data = bytes_first(buf_view(&stream->out), room);
    if (buf_len(&stream->out) == 0 && stream->sending != H2_ENDING) {
        stream->is_deferred = stream->sending == H2_SENDING;
        return stream->is_deferred ? NGHTTP2_ERR_DEFERRED : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }

    memcpy(into, data.ptr, data.len);
    buf_consume(&stream->out, data.len);
    if (buf_len(&stream->out) == 0 && stream->sending == H2_ENDING)
        *flags |= end_of_data(stream);
    if (buf_len(&stream->out) == 0 && stream->wants_drain) {
        stream->wants_drain = false;
        stream->h2->events->drained(stream);
    }
    return (ssize_t)data.len;
}

void h2_open_stream(struct h2 *h2, struct h2_stream *stream)
{
    stream->h2 = h2;
    stream->out.care = h2->is_server ? BUF_PLAIN : BUF_WIPED;
    list_append(&h2->streams, &stream->node);
}

void h2_send_head(struct h2_stream *stream, const struct head *head)
{
    struct h2 *h2 = stream->h2;
    struct h2_list list;
    if (!h2)
        return;
    h2_write_fields(head, &list);
    note_output(h2);

    if (h2->is_server && head->status < 200) {
        nghttp2_submit_headers(h2->session, 0, stream->id, NULL, list.items, list.count, NULL);
        return;
    }

    nghttp2_data_provider provider = {{.ptr = stream}, provide_data};
    const nghttp2_data_provider *body = head->is_whole ? NULL : &provider;
    stream->sending = head->is_whole ? H2_ENDING : H2_SENDING;
    stream->answers_head = bytes_is(head->method, "HEAD");
    if (!h2->is_server)
        stream->id =
            nghttp2_submit_request(h2->session, NULL, list.items, list.count, body, stream);
    if (h2->is_server
            ? nghttp2_submit_response(h2->session, stream->id, list.items, list.count, body)
            : stream->id < 0)
        h2_fail(h2, NGHTTP2_INTERNAL_ERROR);
}

static void wake(struct h2_stream *stream)
{
    if (stream->is_deferred)
        nghttp2_session_resume_data(stream->h2->session, stream->id);
    stream->is_deferred = false;
    note_output(stream->h2);
}

bool h2_send_data(struct h2_stream *stream, struct bytes data)
{
    if (!stream->h2 || stream->sending != H2_SENDING)
        return true;
    buf_add(&stream->out, data);
    wake(stream);
    stream->wants_drain |= buf_len(&stream->out) > HIGH_WATER;
    return !stream->wants_drain;
}

void h2_send_end(struct h2_stream *stream, const struct fields *trailers)
{
    if (!stream->h2 || stream->sending != H2_SENDING)
        return;
    if (trailers->count)
        stream->trailers = head_copy(&(struct head){.fields = *trailers});
    stream->sending = H2_ENDING;
    wake(stream);
}

void h2_resume(struct h2_stream *stream)
{
    if (!stream->h2 || stream->owed == 0)
        return;
    nghttp2_session_consume_stream(stream->h2->session, stream->id, stream->owed);
    stream->owed = 0;
    note_output(stream->h2);
}

void h2_abort(struct h2_stream *stream)
{
    struct h2 *h2 = stream->h2;
    if (!h2)
        return;

    /* A client still gets what came before the failure, if it has the window to take it. */
    int32_t window = nghttp2_session_get_stream_remote_window_size(h2->session, stream->id);
    if (h2->is_server && stream->sending == H2_SENDING && window > 0 &&
        buf_len(&stream->out) < (size_t)window) {
        stream->sending = H2_CUTTING;
        wake(stream);
        return;
    }
    stream->sending = H2_CUTTING;
    buf_free(&stream->out);
    nghttp2_submit_rst_stream(h2->session, 0, stream->id,
                              h2->is_server ? NGHTTP2_INTERNAL_ERROR : NGHTTP2_CANCEL);
    note_output(h2);
}
