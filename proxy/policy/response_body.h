/* One response's body on its way to the client: its decoder, and the response scrubber that reads
 * it. The meter may join as a further observer. */
#pragma once

#include "proxy/policy/refusal.h"
#include "proxy/policy/response_scrubber.h"

struct response_body {
    struct body_decoder decoder;
    struct response_scrubber scrubbing;
};

/* It starts zeroed, and must not be moved afterwards. Fails on a body that we cannot decode. */
MUST_CHECK bool response_body_open(struct response_body *body,
                                   const struct secret_patterns *patterns,
                                   const struct head *response, struct refusal *refusal);

/* Whether a key in it cannot be masked, and so fails it. */
static inline bool response_body_is_strict(const struct response_body *body)
{
    return body->decoder.coding == CODING_DEFLATE;
}

static inline bool response_body_held_key(const struct response_body *body)
{
    return body->scrubbing.scrubber.found;
}

/* Consumes as much of `in` as a bounded amount of work can check. After the body, it is called once
 * with no input and `is_last`. If it fails, `out` still has what was clean before the fault. */
MUST_CHECK bool response_body_step(struct response_body *body, struct bytes *in, bool is_last,
                                   struct scrubbed *out, struct refusal *refusal);

void response_body_close(struct response_body *body); /* takes a zeroed one */
