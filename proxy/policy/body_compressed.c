/* A gzip or deflate body. It is inflated only to be looked at: the client gets the bytes that the
 * upstream sent, each once all that it inflates to is known to be clean. */
#define ZLIB_CONST
#include <sodium.h>
#include <zlib.h>

#include "proxy/policy/response_scrubber.h"

#define MOST_HELD MIB
#define HOLDS_KEY "it is compressed and holds a key, which cannot be masked there"

enum { GZIP_MAGIC = 0x1f, DETECT_HEADER = 32, AFTER_BLOCK = 128 };
enum { COST_OF_BLOCK = 512 }; /* even an empty one takes about as long as this many bytes */

struct inflation {
    z_stream zlib;
    bool has_begun, is_at_boundary;
    struct scrubber raw; /* a gzip header has room for text too */
    struct buf held;
};

/* zlib's window holds what was inflated last. */
static void give_back(UNUSED void *unused, void *memory)
{
    free_wiped(memory);
}

/* Some servers send "deflate" without its zlib wrapper (RFC 9110 §8.4.1.2). */
static void begin(struct inflation *state, int first_byte)
{
    bool has_header = first_byte == GZIP_MAGIC || (first_byte & 0x8f) == Z_DEFLATED;
    state->zlib.zfree = give_back;
    if (inflateInit2(&state->zlib, has_header ? MAX_WBITS + DETECT_HEADER : -MAX_WBITS) != Z_OK)
        must(NULL);
    state->has_begun = true;
}

static bool holds_key(struct scrubber *scrubber, struct bytes data, bool is_last)
{
    AUTO_BUF space = {0};
    scrub(scrubber, data, is_last, &space);
    return scrubber->found;
}

/* Inflates one piece, which ends with its deflate block at the latest. */
static const char *inflate_piece(struct response_scrubber *sieve, struct inflation *state)
{
    static unsigned char plain[32 * KIB];
    z_stream *zlib = &state->zlib;
    size_t room = size_min(sizeof plain, size_max(sieve->allowance, KIB));
    if (state->is_at_boundary)
        inflateReset(zlib); /* gzip may have several members (RFC 1952 §2.2) */
    zlib->next_out = plain;
    zlib->avail_out = (unsigned)room;
    int result = inflate(zlib, Z_BLOCK);
    state->is_at_boundary = result == Z_STREAM_END;

    struct bytes text = bytes_at(plain, room - zlib->avail_out);
    sieve->allowance -= size_min(sieve->allowance, text.len + COST_OF_BLOCK);
    if (holds_key(&sieve->scrubber, text, false)) {
        sodium_memzero(plain, sizeof plain);
        return HOLDS_KEY;
    }
    return result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR
               ? NULL
               : "its compressed body is damaged, and cannot be checked for keys";
}

/* Whether the input that zlib has consumed may still yield more. */
static bool owes_output(const struct inflation *state)
{
    return !state->is_at_boundary &&
           (state->zlib.avail_out == 0 || (state->zlib.data_type & AFTER_BLOCK));
}

/* Consumes input until the allowance is spent. `checked` is that input; or, if there is a problem,
 * the whole blocks before it that can be passed on. */
static const char *inspect(struct response_scrubber *sieve, struct inflation *state,
                           struct bytes *in, struct bytes *checked)
{
    z_stream *zlib = &state->zlib;
    struct bytes offered = *in;
    do {
        zlib->next_in = (const unsigned char *)in->ptr;
        zlib->avail_in = sieve->allowance ? (unsigned)in->len : 0;
        const char *problem = inflate_piece(sieve, state);
        if (problem)
            return problem;

        bytes_take(in, (size_t)((const char *)zlib->next_in - in->ptr));
        if ((state->is_at_boundary || (zlib->data_type & AFTER_BLOCK)) &&
            !scrubber_is_holding(&sieve->scrubber))
            *checked = bytes_first(offered, offered.len - in->len);
    } while ((in->len && sieve->allowance) || owes_output(state));

    *checked = bytes_first(offered, offered.len - in->len);
    return NULL;
}

static void pass_or_hold(struct inflation *state, struct bytes checked, bool must_wait,
                         struct sifted *out)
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

static const char *pass(struct response_scrubber *sieve, struct bytes *in, bool is_last,
                        struct sifted *out)
{
    struct inflation *state = sieve->state;
    struct bytes checked = NO_BYTES;
    if (in->len && !state->has_begun)
        begin(state, bytes_peek(*in, 0));

    const char *problem = in->len ? inspect(sieve, state, in, &checked) : NULL;
    state->raw.patterns = sieve->scrubber.patterns;
    if (holds_key(&state->raw, checked, is_last) ||
        (is_last && holds_key(&sieve->scrubber, NO_BYTES, true))) {
        sieve->scrubber.found = true;
        return HOLDS_KEY;
    }
    if (is_last && state->has_begun && !state->is_at_boundary)
        return "its compressed body stops short";

    bool may_be_key = problem ? checked.len == 0 : scrubber_is_holding(&sieve->scrubber);
    pass_or_hold(state, checked, may_be_key || scrubber_is_holding(&state->raw), out);
    if (!problem && buf_len(&state->held) > MOST_HELD)
        return "too much of it looks like the start of a key";
    return problem;
}

static void close_inflation(void *owner)
{
    struct inflation *state = owner;
    if (state->has_begun)
        inflateEnd(&state->zlib);
    scrubber_free(&state->raw);
    buf_free(&state->held);
}

const struct sieve_kind compressed_sieve = {sizeof(struct inflation), 64 * KIB, pass,
                                            close_inflation};
