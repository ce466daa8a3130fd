/* Scrubs WebSocket frames from the upstream. A message is scrubbed as one text, however it is
 * fragmented, and every frame keeps its place and its size. */
#include "proxy/http/websocket.h"
#include "proxy/policy/response_scrubber.h"

#define MOST_DEFERRED (64 * KIB)

struct frames {
    uint64_t taken, released; /* bytes of messages */

    /* Headers and control frames that come after bytes which are still held: for each, the count
     * of message bytes before it, and itself. */
    struct buf deferred;
};

static void defer(struct frames *state, struct bytes framing)
{
    buf_add_number(&state->deferred, 8, state->taken);
    buf_add_counted(&state->deferred, 1, framing);
}

/* Writes message bytes, and between them all the framing that has become due. */
static void release(struct frames *state, struct bytes message, struct buf *out)
{
    uint64_t position;
    for (struct bytes rest = buf_view(&state->deferred), framing;
         bytes_read_number(&rest, 8, &position) && position - state->released <= message.len &&
         bytes_read_counted(&rest, 1, &framing);
         rest = buf_view(&state->deferred)) {
        buf_add(out, bytes_take(&message, (size_t)(position - state->released)));
        buf_add(out, framing);
        state->released = position;
        buf_consume(&state->deferred, buf_len(&state->deferred) - rest.len);
    }
    buf_add(out, message);
    state->released += message.len;
}

static void defer_control(struct response_scrubber *response, const struct body_piece *frame)
{
    char masked[WEBSOCKET_LONGEST_CONTROL];
    memcpy(masked, frame->wire.ptr, frame->wire.len);
    response->scrubber.found |= scrub_text(response->scrubber.patterns, frame->content,
                                           masked + frame->wire.len - frame->content.len);
    defer(response->state, bytes_at(masked, frame->wire.len));
}

static const char *observe(struct response_scrubber *response, const struct body_piece *piece)
{
    struct frames *state = response->state;
    AUTO_BUF space = {0};
    struct bytes cleared = NO_BYTES;
    if (piece->kind == PIECE_FRAMING) {
        defer(state, piece->wire);
    } else if (piece->kind == PIECE_CONTROL) {
        defer_control(response, piece);
    } else {
        state->taken += piece->content.len;
        cleared = scrub(&response->scrubber, piece->content, piece->ends_message, &space);
    }

    release(state, cleared, &response->out->space);
    response->out->data = buf_view(&response->out->space);
    return buf_len(&state->deferred) > MOST_DEFERRED
               ? "too many empty frames interrupt what may be a key"
               : NULL;
}

static void free_state(void *state)
{
    buf_free(&((struct frames *)state)->deferred);
}

const struct scrubbing_ops websocket_scrubbing = {sizeof(struct frames), observe,
                                                  .free_state = free_state};
