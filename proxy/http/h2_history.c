#include "proxy/http/h2_history.h"

#include <nghttp2/nghttp2.h>

/* Only what the client did counts. After a reset of ours, its frames may still be on their way. */
enum { SKIPPED, OPEN, CLOSED };

/* Opening a stream uses up the identifiers below it (RFC 9113 §5.1.1). */
static void open_stream(struct h2_history *history, uint64_t number)
{
    for (uint64_t i = 1; i <= number - history->count && i < H2_REMEMBERED_STREAMS; i++)
        history->states[(number - i) % H2_REMEMBERED_STREAMS] = SKIPPED;
    history->states[number % H2_REMEMBERED_STREAMS] = OPEN;
    history->count = number + 1;
}

uint32_t h2_history_admit(struct h2_history *history, const struct h2_frame *frame)
{
    uint64_t number = frame->stream_id / 2;
    if (frame->stream_id % 2 == 0)
        return NGHTTP2_NO_ERROR;
    if (frame->type == NGHTTP2_HEADERS && number >= history->count)
        open_stream(history, number);
    if (number >= history->count || history->count - number > H2_REMEMBERED_STREAMS)
        return NGHTTP2_NO_ERROR;

    uint8_t *state = &history->states[number % H2_REMEMBERED_STREAMS];
    bool is_message = frame->type == NGHTTP2_HEADERS || frame->type == NGHTTP2_DATA;
    if (is_message && *state != OPEN)
        return *state == SKIPPED ? NGHTTP2_PROTOCOL_ERROR : NGHTTP2_STREAM_CLOSED;
    if (is_message ? frame->flags & NGHTTP2_FLAG_END_STREAM : frame->type == NGHTTP2_RST_STREAM)
        *state = CLOSED;
    return NGHTTP2_NO_ERROR;
}
