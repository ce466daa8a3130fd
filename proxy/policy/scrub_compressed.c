/* Scrubs a gzip or deflate body. A key cannot be masked there, so it fails the response. The client
 * gets the bytes that the upstream sent, each once all that it inflates to is known to be clean. */
#include "proxy/policy/response_scrubber.h"

#define MOST_HELD MIB
#define HOLDS_KEY "it is compressed and holds a key, which cannot be masked there"

struct compressed {
    struct scrubber raw; /* a gzip header has room for text too */
    struct buf held;

    /* The input of this step; and how much of it is whole blocks that are clean. */
    struct bytes consumed;
    size_t clean_length;
};

static bool holds_key(struct scrubber *scrubber, struct bytes data, bool is_last)
{
    AUTO_BUF space = {0};
    scrub(scrubber, data, is_last, &space);
    return scrubber->found;
}

static const char *observe(struct response_scrubber *response, const struct body_piece *piece)
{
    struct compressed *state = response->state;
    if (holds_key(&response->scrubber, piece->content, piece->ends_message))
        return HOLDS_KEY;

    state->consumed = state->consumed.len
                          ? bytes_at(state->consumed.ptr, state->consumed.len + piece->wire.len)
                          : piece->wire;
    if (piece->ends_block && !scrubber_is_holding(&response->scrubber))
        state->clean_length = state->consumed.len;
    return NULL;
}

static void pass_or_hold(struct compressed *state, struct bytes checked, bool must_wait,
                         struct scrubbed *out)
{
    if (!must_wait && buf_len(&state->held) == 0) {
        out->data = checked;
        return;
    }
    state->held.care = BUF_WIPED;
    buf_add(&state->held, checked);
    if (!must_wait)
        out->space = buf_take(&state->held);
    out->data = buf_view(&out->space);
}

/* After a problem, only the whole blocks before it are passed on. */
static const char *end_step(struct response_scrubber *response, const char *problem, bool is_last)
{
    struct compressed *state = response->state;
    size_t length = problem ? state->clean_length : state->consumed.len;
    struct bytes checked = length ? bytes_first(state->consumed, length) : NO_BYTES;
    state->consumed.len = state->clean_length = 0;

    state->raw.patterns = response->scrubber.patterns;
    if (holds_key(&state->raw, checked, is_last)) {
        response->scrubber.found = true;
        return HOLDS_KEY;
    }

    bool may_be_key = problem ? checked.len == 0 : scrubber_is_holding(&response->scrubber);
    pass_or_hold(state, checked, may_be_key || scrubber_is_holding(&state->raw), response->out);
    if (!problem && buf_len(&state->held) > MOST_HELD)
        return "too much of it looks like the start of a key";
    return problem;
}

static void free_state(void *owner)
{
    struct compressed *state = owner;
    scrubber_free(&state->raw);
    buf_free(&state->held);
}

const struct scrubbing_ops compressed_scrubbing = {sizeof(struct compressed), observe, end_step,
                                                   free_state};
