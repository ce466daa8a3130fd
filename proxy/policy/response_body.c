#include "proxy/policy/response_body.h"

/* The most that one step reads and inflates. WebSocket frames can be tiny, and cost more a byte. */
#define READ_PER_STEP     (64 * KIB)
#define FRAMES_PER_STEP   (8 * KIB)
#define INFLATED_PER_STEP (256 * KIB)

enum { SHAPES_PER_STEP = 64, PATTERNS_PER_STEP = 256, MOST_DIVISOR = 32 };

static bool withhold(struct refusal *refusal, const char *reason)
{
    return refuse(refusal, REFUSAL_RESPONSE_WITHHELD,
                  "The response is withheld, as %s. Ask for it uncompressed, with "
                  "`Accept-Encoding: identity`.",
                  reason);
}

bool response_body_open(struct response_body *body, const struct secret_patterns *patterns,
                        const struct head *response, struct refusal *refusal)
{
    body->decoder.coding = body_coding_of(response);
    if (body->decoder.coding == CODING_UNKNOWN)
        return withhold(refusal, "it is compressed in a way that cannot be checked for keys");
    response_scrubber_init(&body->scrubbing, body->decoder.coding, patterns);
    body_decoder_add(&body->decoder, &body->scrubbing.observer);
    return true;
}

bool response_body_step(struct response_body *body, struct bytes *in, bool is_last,
                        struct scrubbed *out, struct refusal *refusal)
{
    /* With many shapes, most offsets are candidates for several; and each pattern of a shape adds a
     * little. So a step is then shorter. */
    const struct secret_patterns *patterns = body->scrubbing.scrubber.patterns;
    size_t divisor =
        size_min(1 + patterns->shape_count / SHAPES_PER_STEP + patterns->count / PATTERNS_PER_STEP,
                 MOST_DIVISOR);
    size_t most = body->decoder.coding == CODING_WEBSOCKET ? FRAMES_PER_STEP : READ_PER_STEP;
    struct bytes step = bytes_first(*in, most / divisor), rest = step;

    body->scrubbing.out = out;
    const char *problem = is_last ? body_decode_end(&body->decoder)
                                  : body_decode(&body->decoder, &rest, INFLATED_PER_STEP / divisor);
    problem = response_scrubber_end_step(&body->scrubbing, problem, is_last);
    bytes_take(in, step.len - rest.len);
    return !problem || withhold(refusal, problem);
}

void response_body_close(struct response_body *body)
{
    body_decoder_free(&body->decoder);
    response_scrubber_free(&body->scrubbing);
}
