/* What one request to a model can cost at worst, and what it has cost. Does no I/O. */
#pragma once

#include "proxy/meter/request_reader.h"
#include "proxy/meter/usage_reader.h"
#include "proxy/policy/refusal.h"

struct cost {
    struct model_name model;
    uint64_t input_tokens, output_tokens;
    money amount;
    bool is_estimated;
    bool lacks_price; /* so its amount is 0 */
};

/* A request, and all that is known of it before it is sent. */
struct order {
    const struct config *config;
    const struct billing *billing;
    const struct request_facts *facts;
    millis time;
    uint64_t earlier_context; /* the tokens of the response that it continues, if they are known */
    bool is_budgeted;
    bool is_followed; /* it is a stream, and we have read it as it was made */
};

/* Refuses a request whose cost has no known bound. */
MUST_CHECK bool cost_at_worst(const struct order *order, struct cost *out, struct refusal *refusal);

/* By the provider's report, if that is final or the response is whole. Otherwise an estimate for a
 * request that has run for `duration`, which under a budget errs high. */
void cost_of(const struct order *order, const struct usage_report *report, bool is_whole,
             millis duration, struct cost *out);
