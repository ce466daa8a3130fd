/* A gRPC body whose messages may be compressed, each on its own. Servers do that even when it was
 * not offered. Such a message is checked as a compressed body is; and all is then scrubbed as one
 * text, so that a message's end cannot be placed to split a key. */
#include "proxy/policy/response_scrubber.h"

enum { PREFIX_SIZE = 5 }; /* whether it is compressed, and its length */

struct messages {
    uint64_t prefix, remaining;
    size_t gathered;
    struct response_scrubber inner; /* zeroed outside a compressed message */
};

static const char *take_prefix(struct response_scrubber *sieve, struct bytes *data, struct buf *out)
{
    struct messages *state = sieve->state;
    struct bytes byte = bytes_take(data, 1);
    buf_add(out, byte);
    state->prefix = state->prefix << 8 | (uint64_t)bytes_peek(byte, 0);
    if (++state->gathered < PREFIX_SIZE)
        return NULL;

    uint64_t flag = state->prefix >> 32;
    state->remaining = state->prefix & UINT32_MAX;
    state->prefix = state->gathered = 0;
    if (flag == 1 && state->remaining)
        state->inner = (struct response_scrubber){&compressed_sieve,
                                                  {.patterns = sieve->scrubber.patterns},
                                                  .state = allocate(compressed_sieve.state_size)};
    return flag > 1 ? "a gRPC message is malformed, and cannot be checked for keys" : NULL;
}

static const char *pass_compressed(struct response_scrubber *sieve, struct bytes *in, bool is_last,
                                   struct buf *out)
{
    struct response_scrubber *inner = &((struct messages *)sieve->state)->inner;
    AUTO_SIFTED sifted = {0};
    inner->allowance = sieve->allowance;
    const char *problem = compressed_sieve.pass(inner, in, is_last, &sifted);
    sieve->allowance = inner->allowance;
    sieve->scrubber.found |= inner->scrubber.found;
    buf_add(out, sifted.data);
    return problem;
}

static const char *take_payload(struct response_scrubber *sieve, struct bytes *data,
                                struct buf *out)
{
    struct messages *state = sieve->state;
    struct bytes piece = bytes_first(*data, (size_t)state->remaining), rest = piece;
    const char *problem = NULL;
    if (state->inner.kind)
        problem = pass_compressed(sieve, &rest, false, out);
    else
        buf_add(out, bytes_take(&rest, rest.len));
    state->remaining -= bytes_take(data, piece.len - rest.len).len;
    if (problem || state->remaining || !state->inner.kind)
        return problem;

    problem = pass_compressed(sieve, &rest, true, out);
    sieve_close(&state->inner);
    state->inner = (struct response_scrubber){0};
    return problem;
}

static const char *pass(struct response_scrubber *sieve, struct bytes *in, bool is_last,
                        struct sifted *out)
{
    struct messages *state = sieve->state;
    if (is_last && state->inner.kind)
        return "a compressed gRPC message stops short";

    /* After a problem, only the whole messages before it are passed on. */
    AUTO_BUF checked = {.care = BUF_WIPED};
    const char *problem = NULL;
    size_t whole = 0;
    while (in->len && sieve->allowance && !problem) {
        if (state->remaining == 0 && state->gathered == 0)
            whole = buf_len(&checked);
        problem = (state->remaining ? take_payload : take_prefix)(sieve, in, &checked);
    }

    AUTO_BUF masked = {0};
    struct bytes messages = bytes_first(buf_view(&checked), problem ? whole : SIZE_MAX);
    buf_add(&out->space, scrub(&sieve->scrubber, messages, is_last, &masked));
    out->data = buf_view(&out->space);
    return problem;
}

static void close_messages(void *state)
{
    sieve_close(&((struct messages *)state)->inner);
}

const struct sieve_kind grpc_sieve = {sizeof(struct messages), 64 * KIB, pass, close_messages};
