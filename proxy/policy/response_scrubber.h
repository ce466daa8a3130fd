/* Keeps keys out of a response. It observes the decoded body, and says what the client may get. */
#pragma once

#include "proxy/http/body_decoder.h"
#include "proxy/policy/scrub.h"

/* A masked copy for free(), or NULL if the head holds no key. */
struct head *response_scrub_head(const struct secret_patterns *patterns, const struct head *head);

/* What the client may get: a view of the decoder's input, or of `space`. It starts zeroed. */
struct scrubbed {
    struct bytes data;
    struct buf space;
};

static inline void scrubbed_free(struct scrubbed *scrubbed)
{
    buf_free(&scrubbed->space);
}

#define AUTO_SCRUBBED CLEANUP(scrubbed_free) struct scrubbed

struct response_scrubber {
    struct body_observer observer;
    const struct scrubbing_ops *ops;
    struct scrubber scrubber; /* its `found` says whether the body held a key */
    void *state;
    struct scrubbed *out; /* of the present step, which its owner sets */
};

void response_scrubber_init(struct response_scrubber *response, enum body_coding coding,
                            const struct secret_patterns *patterns);

/* Completes `out` after one call of the decoder, which gave that `problem` or NULL. Returns the
 * same, or a problem of its own. */
const char *response_scrubber_end_step(struct response_scrubber *response, const char *problem,
                                       bool is_last);

void response_scrubber_free(struct response_scrubber *response); /* takes a zeroed one */

/* How each coding is scrubbed. Those below have a file each. */
struct scrubbing_ops {
    size_t state_size;
    const char *(*observe)(struct response_scrubber *response, const struct body_piece *piece);
    const char *(*end_step)(struct response_scrubber *response, const char *problem, bool is_last);
    void (*free_state)(void *state);
};

extern const struct scrubbing_ops compressed_scrubbing, grpc_scrubbing, websocket_scrubbing;
