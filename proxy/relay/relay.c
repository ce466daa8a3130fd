#include "proxy/relay/relay.h"

#include "proxy/net/tls.h"
#include "proxy/relay/client.h"
#include "proxy/relay/exchange.h"
#include "proxy/relay/leaves.h"
#include "proxy/relay/pool.h"

enum { SHARED_SCALE = 8 };

struct relay relay;

static bool keeps_old_policy;

void relay_review(void)
{
    keeps_old_policy = exchanges_review();
    token_index_release_replaced(&relay.tokens);
}

void relay_adopt(struct policy *policy, struct bytes roots)
{
    policy_drop(relay.policy);
    relay.policy = policy;
    policy->tokens = &relay.tokens;
    SSL_CTX_free(relay.upstream_tls);
    relay.upstream_tls = tls_client_context(roots);
    pool_retire();
    relay_review();
}

void relay_tick(void)
{
    if (relay.tokens.expiring || keeps_old_policy)
        relay_review();
}

size_t relay_connection_limit(void)
{
    return relay_limits()->connections * (relay.is_shared ? SHARED_SCALE : 1);
}

bool relay_is_out_of_memory(void)
{
    return buf_total() > relay_limits()->memory;
}

void relay_drain(void)
{
    relay.draining = true;
    clients_drain();
}

void relay_end(void)
{
    clients_close();
    exchanges_end();
    pool_close();
    leaves_end();
    policy_drop(relay.policy);
    token_index_free(&relay.tokens);
    SSL_CTX_free(relay.upstream_tls);
}
