/* The rules that go by what a request says: `git`, `tools` and `provider_fetch`. This judges the
 * head, and notes what proxy/content/ has to read in the body. */
#pragma once

#include "proxy/policy/destination.h"
#include "proxy/policy/git_routes.h"
#include "proxy/policy/policy.h"

/* Zeroed if there is nothing to read. */
struct content_rules {
    const struct git_rule *git;
    strv tools;
    enum git_body git_body;
    bool checks_fetch;
};

/* Adds the rules of a credential whose token the request has, or which admits it without one. */
MUST_CHECK bool content_rules_add_grant(struct content_rules *rules, const struct grant *grant,
                                        bool has_token, const struct destination *destination,
                                        const struct head *request, struct refusal *refusal);

/* `tools` may be NULL. */
MUST_CHECK bool content_rules_add_tools(struct content_rules *rules, strv tools,
                                        const struct head *request, struct refusal *refusal);

/* Whether a body has to be read whole, as JSON. A push is read as it comes. */
bool content_rules_need_json(const struct content_rules *rules);
