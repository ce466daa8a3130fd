/* WebSocket frames from the upstream. A message is scrubbed as one text, however it is fragmented,
 * and every frame keeps its place and its size. */
#include "proxy/http/websocket.h"
#include "proxy/policy/response_scrubber.h"

#define MOST_DEFERRED (64 * KIB)

struct frames {
    struct websocket_parser parser;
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

static void take_control(struct response_scrubber *sieve, struct frames *state, struct bytes frame)
{
    char masked[WEBSOCKET_LONGEST_CONTROL];
    memcpy(masked, frame.ptr, frame.len);
    sieve->scrubber.found |= scrub_text(sieve->scrubber.patterns, bytes_from(frame, 2), masked + 2);
    defer(state, bytes_at(masked, frame.len));
}

static const char *take_frames(struct response_scrubber *sieve, struct bytes *data, struct buf *out)
{
    struct frames *state = sieve->state;
    struct bytes piece;
    for (enum websocket_step step; (step = websocket_parse(&state->parser, data, &piece));) {
        AUTO_BUF space = {0};
        struct bytes cleared = NO_BYTES;
        if (step == WEBSOCKET_FLAW)
            return "a WebSocket frame is malformed or compressed, and cannot be checked for keys";

        if (step == WEBSOCKET_HEADER) {
            defer(state, piece);
        } else if (step == WEBSOCKET_CONTROL) {
            take_control(sieve, state, piece);
        } else {
            state->taken += piece.len;
            cleared = scrub(&sieve->scrubber, piece, step == WEBSOCKET_MESSAGE_END, &space);
        }
        release(state, cleared, out);
        if (buf_len(&state->deferred) > MOST_DEFERRED)
            return "too many empty frames interrupt what may be a key";
    }
    return NULL;
}

static const char *pass(struct response_scrubber *sieve, struct bytes *in, UNUSED bool is_last,
                        struct sifted *out)
{
    const char *problem = take_frames(sieve, in, &out->space);
    out->data = buf_view(&out->space);
    return problem;
}

static void close_frames(void *state)
{
    buf_free(&((struct frames *)state)->deferred);
}

const struct sieve_kind websocket_sieve = {sizeof(struct frames), 8 * KIB, pass, close_frames};
