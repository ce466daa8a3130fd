/* Keeps keys out of one response, whatever its body is: plain, compressed, or WebSocket frames. */
#pragma once

#include "proxy/policy/refusal.h"
#include "proxy/policy/scrub.h"

/* Makes a request ask only for what we can read. It is one that owns its bytes. */
void sieve_narrow_request(struct head *request);

/* A masked copy for free(), or NULL if the head holds no key. */
struct head *sieve_head(const struct secret_patterns *patterns, const struct head *head);

struct response_scrubber {
    const struct sieve_kind *kind;
    struct scrubber scrubber; /* its `found` says whether the body held a key */
    void *state;
    size_t allowance; /* how many more bytes this step may inflate */
};

/* Fails on a body that we cannot read. A response scrubber is closed even then. */
MUST_CHECK bool sieve_open(struct response_scrubber *sieve, const struct secret_patterns *patterns,
                           const struct head *response, struct refusal *refusal);

/* Whether it cannot mask a key, and so fails on one. */
bool sieve_is_strict(const struct response_scrubber *sieve);

/* What one step lets through: a view of its input, or of `space`. It starts zeroed. */
struct sifted {
    struct bytes data;
    struct buf space;
};

static inline void sifted_free(struct sifted *sifted)
{
    buf_free(&sifted->space);
}

#define AUTO_SIFTED CLEANUP(sifted_free) struct sifted

/* Consumes as much of `in` as a bounded amount of work can check. After the body, it is called once
 * with no input and `is_last`. If it fails, `out` still has what was clean before the fault. */
MUST_CHECK bool sieve_pass(struct response_scrubber *sieve, struct bytes *in, bool is_last,
                           struct sifted *out, struct refusal *refusal);

void sieve_close(struct response_scrubber *sieve); /* takes a zeroed one */

/* Each kind of body has a file. `pass` returns what is wrong with the body, or NULL. */
struct sieve_kind {
    size_t state_size;
    size_t step; /* the most input that it is offered at once */
    const char *(*pass)(struct response_scrubber *sieve, struct bytes *in, bool is_last,
                        struct sifted *out);
    void (*close)(void *state);
};

extern const struct sieve_kind compressed_sieve, grpc_sieve, websocket_sieve;
