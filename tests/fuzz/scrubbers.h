/* A response body on its way through a response scrubber that seeks one key. */
#pragma once

#include "fuzz.h"
#include "proxy/policy/response_body.h"

#define KEY "sk-Key/sk-K+012"
enum { PUBLIC_LENGTH = 3 };

/* Adds what the client would get to `out`. False if the rest is withheld. */
static inline bool scrub_response(const struct head *head, struct feed *feed, struct buf *out)
{
    static struct secret_patterns patterns;
    if (patterns.count == 0)
        patterns_add_key(&patterns, BYTES(KEY), PUBLIC_LENGTH);

    CLEANUP(response_body_close) struct response_body body = {0};
    struct refusal refusal;
    require(response_body_open(&body, &patterns, head, &refusal));
    for (bool is_last = false; !is_last;) {
        struct bytes data = NO_BYTES;
        is_last = !feed_more(feed, &data);
        do {
            AUTO_SCRUBBED scrubbed = {0};
            bool is_clean = response_body_step(&body, &data, is_last, &scrubbed, &refusal);
            buf_add(out, scrubbed.data);
            if (!is_clean)
                return false;
        } while (data.len);
    }
    return true;
}

/* Whether `masked` is the start of `text`, but for stars. */
static inline bool is_masked_start(struct bytes masked, struct bytes text)
{
    for (size_t i = 0; i < masked.len; i++)
        if (bytes_peek(masked, i) != bytes_peek(text, i) && bytes_peek(masked, i) != '*')
            return false;
    return masked.len <= text.len;
}
