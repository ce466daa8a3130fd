/* Scrubs a gRPC body whose messages may be compressed, each on its own. Servers do that even when
 * it was not offered. Such a message is checked as a compressed body is. All is then scrubbed as
 * one text, so that a message's end cannot be placed to split a key. */
#include "proxy/policy/response_scrubber.h"

struct messages {
    struct response_scrubber compressed; /* zeroed outside a compressed message */

    /* What this step has checked; and how much of that is whole messages. */
    struct buf checked;
    size_t whole_length;
};

/* Moves what may be passed on of a compressed message to `checked`. */
static const char *collect(struct response_scrubber *response, const char *problem, bool is_last)
{
    struct messages *state = response->state;
    AUTO_SCRUBBED scrubbed = {0};
    state->compressed.out = &scrubbed;
    problem = response_scrubber_end_step(&state->compressed, problem, is_last);
    state->compressed.out = NULL;
    response->scrubber.found |= state->compressed.scrubber.found;
    buf_add(&state->checked, scrubbed.data);
    return problem;
}

static const char *observe_compressed(struct response_scrubber *response,
                                      const struct body_piece *piece)
{
    struct response_scrubber *inner = &((struct messages *)response->state)->compressed;
    if (!inner->ops)
        response_scrubber_init(inner, CODING_DEFLATE, response->scrubber.patterns);
    const char *problem = inner->ops->observe(inner, piece);
    if (problem || !piece->ends_message)
        return problem;

    problem = collect(response, NULL, true);
    response_scrubber_free(inner);
    *inner = (struct response_scrubber){0};
    return problem;
}

static const char *observe(struct response_scrubber *response, const struct body_piece *piece)
{
    struct messages *state = response->state;
    const char *problem = NULL;
    state->checked.care = BUF_WIPED;
    if (piece->kind == PIECE_COMPRESSED)
        problem = observe_compressed(response, piece);
    else
        buf_add(&state->checked, piece->wire);
    if (!problem && piece->ends_message)
        state->whole_length = buf_len(&state->checked);
    return problem;
}

/* After a problem, only the whole messages before it are passed on. */
static const char *end_step(struct response_scrubber *response, const char *problem, bool is_last)
{
    struct messages *state = response->state;
    if (state->compressed.ops)
        problem = collect(response, problem, false);

    AUTO_BUF checked = buf_take(&state->checked);
    AUTO_BUF masked = {0};
    struct bytes messages =
        bytes_first(buf_view(&checked), problem ? state->whole_length : SIZE_MAX);
    state->whole_length = 0;
    buf_add(&response->out->space,
            scrub(&response->scrubber, messages, is_last && !problem, &masked));
    response->out->data = buf_view(&response->out->space);
    return problem;
}

static void free_state(void *owner)
{
    struct messages *state = owner;
    response_scrubber_free(&state->compressed);
    buf_free(&state->checked);
}

const struct scrubbing_ops grpc_scrubbing = {sizeof(struct messages), observe, end_step,
                                             free_state};
