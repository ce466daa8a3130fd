/* Decides one request. Does no I/O, so `check` and the worker share it. */
#pragma once

#include "proxy/http/body_excerpt.h"
#include "proxy/policy/content_rules.h"
#include "proxy/policy/destination.h"
#include "proxy/policy/policy.h"

enum swap_form {
    SWAP_AS_IS,
    SWAP_IN_QUERY,
    SWAP_IN_PATH,
    SWAP_IN_BASIC,
    SWAP_IN_JSON,
    SWAP_SIGNATURE, /* `at` is an AWS signature, to be made anew */
};

/* One token that is to become a key. */
struct swap {
    enum swap_form form;
    size_t field;    /* its index, SWAP_TARGET or SWAP_BODY */
    struct bytes at; /* within that field's value, the target or the body */
    const struct grant *grant;
    const struct grant *user_grant; /* in Basic, `grant` is the password's; either may be NULL */
};

#define SWAP_TARGET SIZE_MAX
#define SWAP_BODY   (SIZE_MAX - 1)
enum { MOST_SWAPS = 8 };

/* Its pointers last as long as the policy, the request and its tokens do. */
struct verdict {
    const struct host_rules *host_rules;
    const struct grant *grant; /* of the first of our tokens that the request held */
    const char *file;          /* of the config entry that decided; NULL for a flag */
    unsigned line;
    struct content_rules content;
    struct swap swaps[MOST_SWAPS];
    size_t swap_count;
    const struct token_entry *token_entries[MOST_SWAPS]; /* the tokens that it relies on */
    size_t token_count;
    bool asks_for_token;    /* an access token, so we answer it ourselves */
    bool must_be_git_fetch; /* no rule admits it otherwise */
    bool needs_body;        /* nothing may be sent before policy_decide_body() has seen all of it */
};

MUST_CHECK bool policy_decide(const struct policy *policy, const struct destination *destination,
                              const struct head *request, struct verdict *verdict,
                              struct refusal *refusal);

/* An empty excerpt of the fields that policy_decide_body() will judge, or NULL if there is no use
 * for one. The caller fills it, which for a large body is most of the work, and frees it. */
struct body_excerpt *policy_excerpt_body(const struct head *request, struct bytes body,
                                         struct verdict *verdict);

MUST_CHECK bool policy_decide_body(const struct policy *policy,
                                   const struct destination *destination,
                                   const struct head *request, struct bytes body,
                                   const struct body_excerpt *excerpt, struct verdict *verdict,
                                   struct refusal *refusal);

/* Whether a request that was admitted under another policy, or earlier, would still be. */
MUST_CHECK bool policy_upholds(const struct policy *policy, const struct destination *destination,
                               const struct head *request, const struct verdict *earlier,
                               struct refusal *refusal);

/* Whether the host is open to whoever gave this token as the proxy password. */
MUST_CHECK bool policy_admits_minted_holder(const struct token_entry *login,
                                            const struct host_rules *host_rules,
                                            const struct host *host, struct refusal *refusal);

/* The first step of a decision, for a connection that never got as far as a request. */
MUST_CHECK bool policy_admits_host(const struct policy *policy, const struct host *host,
                                   const struct host_rules **host_rules, struct refusal *refusal);

/* Some servers merge trailers into the head, so they may hold no credential. */
MUST_CHECK bool policy_admits_trailers(const struct host_rules *host_rules,
                                       const struct fields *trailers, struct refusal *refusal);
