/* Looks in every place of a request where a key can stand: finds our tokens, and refuses other
 * people's keys. Private to the policy. */
#pragma once

#include "proxy/policy/decide.h"

struct inspection {
    const struct policy *policy;
    const struct destination *destination;
    const struct head *request;
    struct verdict *verdict;
    struct refusal *refusal;
};

/* Adds the swaps to the verdict, whose `host_rules` is set. */
MUST_CHECK bool places_inspect(const struct inspection *in);

/* Notes a token in the verdict and gives its credential's grant, or refuses it as invalid. */
const struct grant *places_accept(const struct inspection *in, struct token_digest token);

/* Refuses unless the verdict's host is one of the credential's. */
MUST_CHECK bool places_bind(const struct inspection *in, const struct grant *grant);

/* Whether the request has a body in which a key can stand; and the same inspection for it. */
bool places_need_body(const struct inspection *in);
MUST_CHECK bool places_inspect_body(const struct inspection *in, struct bytes body,
                                    const struct body_excerpt *excerpt);
struct body_excerpt *places_excerpt_body(const struct inspection *in, struct bytes body);

/* The entry of `list` that a server might take `name` for: case, and - or _, make no difference. */
const char *place_among(strv list, struct bytes name);
