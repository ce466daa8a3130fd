/* The state that all of a worker's connections share: the policy in force, and the hooks that send
 * messages to the supervisor. */
#pragma once

#include <openssl/ssl.h>

#include "proxy/policy/audit.h"
#include "proxy/policy/audit_journal.h"
#include "proxy/policy/decide.h"
#include "proxy/policy/policy.h"
#include "proxy/relay/connector.h"
#include "proxy/relay/permits.h"

struct relay_hooks {
    void (*want_leaf)(const char *name); /* answered through leaves_fill() */

    /* Answered through connector_answer(), even if it is cancelled. */
    void (*want_connection)(uint64_t id, const struct connection_request *request);
    void (*cancel_connection)(uint64_t id);

    void (*want_permit)(uint64_t id, const struct permit_request *request); /* permit_answer() */

    /* `permit` is 0 if nothing was reserved. A cost without a model and an amount is no request. */
    void (*charge)(uint64_t permit, const struct token_entry *payer, const struct cost *cost);
    void (*audit)(const struct audit_record *record);
    void (*drained)(void);

    /* Answered through permit_answer(). `login` may be NULL. */
    void (*want_approval)(uint64_t id, const struct host *host, const struct audit_record *request,
                          const struct token_entry *login);
    void (*end_approval)(uint64_t id, bool is_settled); /* it waits no more */
};

extern struct relay {
    const struct relay_hooks *hooks;
    struct policy *policy;
    struct token_index tokens;
    SSL_CTX *upstream_tls;
    struct audit_journal journal;
    bool is_shared; /* it serves the shared listener, not one sandbox */
    bool draining;
} relay;

static inline const struct limits *relay_limits(void)
{
    return &relay.policy->config->limits;
}

/* Takes the policy, and reviews the exchanges. Pooled connections are not used again. */
void relay_adopt(struct policy *policy, struct bytes roots);

/* Ends the exchanges that are no longer admitted. Due after a token or a key has been replaced. */
void relay_review(void);

/* Called each second. */
void relay_tick(void);

size_t relay_connection_limit(void);
bool relay_is_out_of_memory(void);

/* Lets exchanges finish but starts no more, and calls `drained` once no client is left. */
void relay_drain(void);

/* Cuts whatever is still open. */
void relay_end(void);
