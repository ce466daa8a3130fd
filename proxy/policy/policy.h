/* A config's rules, indexed by host, with one holder's keys. Its three parts change apart: a reload
 * makes a new policy, a renewed key is put into the one in force, and the tokens are in an index
 * that every policy borrows. */
#pragma once

#include "base/list.h"
#include "base/secret.h"
#include "base/table.h"
#include "config/config.h"
#include "proxy/policy/denials.h"
#include "proxy/policy/shared_patterns.h"
#include "proxy/policy/token_index.h"

struct grant {
    const struct credential *credential;
    struct secret *key;               /* NULL if there is none */
    struct secret *signing, *session; /* AWS's */
    struct shared_patterns *patterns; /* of these, and of those that they replaced */
    unsigned char digest[32];         /* of the message that they came in */
    bool is_withheld;                 /* from this sandbox, so its hosts are closed */
    const struct git_rule *git;       /* its credential's, or this sandbox's own; or NULL */
    bool checks_fetch;
};

/* One config entry that names a host: a credential's, or else one of `allow`. */
struct rule {
    const struct grant *grant;
    const struct allowance *allowance;
    struct rule *next;
};

/* Everything that applies to one host pattern and port. */
struct host_rules {
    struct node node;
    const char *pattern;
    uint16_t port;
    struct rule *allowances;
    struct rule *grants; /* its own, and those of the wildcards above it */
    bool takes_keys;     /* a credential names it; a mere `allow` entry gets no key */
    bool admits_foreign_keys;
    bool takes_own_login; /* the user lets this sandbox sign in there by itself */
    bool is_tunnel;
    bool is_host_port; /* a tunnel to the host's own loopback */

    struct shared_patterns *patterns, *patterns_via_parent; /* see policy_patterns() */

    /* Where the provider would accept a key, ours or somebody else's. */
    struct {
        struct strvec headers, query, body, path, subprotocol;
    } guarded;
};

struct policy {
    size_t references;
    struct config *config;
    struct grant *grants; /* in the order of the config's credentials */
    struct table grants_by_name;
    struct grant parent;              /* its key is the parent proxy's USER:PASSWORD */
    struct secret_patterns patterns;  /* of all keys */
    const struct token_index *tokens; /* NULL for none */
    bool has_tunnels, has_minted_keys;
    bool has_budget; /* the sandbox that this worker serves has one */
    bool asks;       /* about unknown hosts */
    struct denials denials;
    struct table hosts;
    struct list host_list;
    struct arena arena;
};

/* Takes the config. Hosts and keys are added, and then the policy is sealed. */
struct policy *policy_new(struct config *config);
void policy_add_host(struct policy *policy, const struct host *host);
void policy_add_login_host(struct policy *policy, const struct host *host);
void policy_add_host_port(struct policy *policy, uint16_t port);
void policy_add_push(struct policy *policy, const char *credential, const char *repository);
void policy_check_fetches(struct policy *policy); /* for models' keys, unless they say */
void policy_add_key(struct policy *policy, size_t credential, struct bytes key);
void policy_seal(struct policy *policy);

/* A grant's keys may change after that too, if policy_index_keys() follows. */
void grant_set_key(struct grant *grant, struct bytes key);
void grant_set_signing(struct grant *grant, struct bytes signing, struct bytes session);
void grant_add_retired(struct grant *grant, struct bytes key); /* not sent, but still scrubbed */
void grant_share_keys(struct grant *grant, const struct grant *from);
void grant_clear(struct grant *grant);
void policy_index_keys(struct policy *policy);

struct policy *policy_hold(struct policy *policy);
void policy_drop(struct policy *policy); /* takes NULL */

/* The rules of the most specific pattern that covers the host, or NULL. */
const struct host_rules *policy_host_rules(const struct policy *policy, const struct host *host);

/* Those of an unknown host that the user has approved: any request, and no key. */
const struct host_rules *policy_approved_rules(void);

/* By its credential's name; NULL if there is none. */
const struct grant *policy_grant(const struct policy *policy, const char *credential);

/* NULL unless the token is valid, and its credential has a key. */
const struct token_entry *policy_token(const struct policy *policy, struct bytes token);
const struct token_entry *policy_token_by_digest(const struct policy *policy,
                                                 struct token_digest digest);

/* What the host's responses must not hold, or NULL. A parent proxy's error page may quote its own
 * password. */
struct shared_patterns *policy_patterns(const struct policy *policy,
                                        const struct host_rules *host_rules, bool via_parent);

bool host_rules_have_grant(const struct host_rules *host_rules, const struct grant *grant);

/* Copies text for a log, with tokens and keys replaced by stars. */
void policy_mask(const struct policy *policy, struct bytes text, struct buf *out);
