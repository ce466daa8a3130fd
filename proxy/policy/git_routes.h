/* Which requests a token with a `git` rule may make, by their heads. */
#pragma once

#include "config/config.h"
#include "proxy/policy/refusal.h"

/* What is still to be judged in an admitted request's body. */
enum git_body { GIT_BODY_ANY, GIT_BODY_PUSH, GIT_BODY_LFS_BATCH, GIT_BODY_GRAPHQL };

MUST_CHECK bool git_route_admits(const struct git_rule *rule, const struct host *host,
                                 const struct head *request, enum git_body *body,
                                 struct refusal *refusal);

/* `name` is OWNER/NAME, in any letter case. */
bool git_rule_has_repository(const struct git_rule *rule, struct bytes name);

/* Sets a refusal that gives the cause, and then what the rule grants. */
void git_rule_explain(const struct git_rule *rule, const char *cause, struct refusal *refusal);
