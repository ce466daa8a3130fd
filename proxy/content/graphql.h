/* Judges a document for GitHub's GraphQL API, under a `git` rule. It admits reading the rule's
 * repositories, opening a pull request and adding a comment. */
#pragma once

#include "base/json.h"
#include "proxy/policy/git_routes.h"

/* `variables` may be NULL. */
MUST_CHECK bool graphql_admits(const struct git_rule *rule, struct bytes document,
                               const cJSON *variables, struct refusal *refusal);
