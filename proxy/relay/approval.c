#include "proxy/relay/approval.h"

#include "proxy/policy/addresses.h"
#include "proxy/relay/relay.h"

/* No answer could open a denied host, a private address, or a withheld credential's host. */
static bool is_worth_asking(const struct exchange *exchange, const struct policy *policy)
{
    const struct destination *to = &exchange->to;
    struct refusal other;
    return policy->asks && to->protocol != UPSTREAM_TUNNEL &&
           !policy_host_rules(policy, &to->host) &&
           denials_admit(&policy->denials, &to->host, exchange->request, &other) &&
           addresses_vet_name(policy->config, &to->host, &other);
}

static void judge_again(struct exchange *exchange)
{
    permit_cancel(&exchange->permit);
    policy_drop(exchange->policy);
    exchange->policy = policy_hold(relay.policy);
    exchange->approval = APPROVAL_OVER;
    exchange->next_gate = 0;
    gates_continue(exchange);
}

/* An answer that lasts has changed the policy already, so a yes is for this request alone. */
static void on_answer(struct permit *permit, const struct refusal *refusal)
{
    struct exchange *exchange = OWNER(permit, struct exchange, permit);
    if (refusal && is_worth_asking(exchange, relay.policy)) {
        exchange_refuse(exchange, refusal);
        return;
    }
    exchange->to.is_approved = !refusal;
    judge_again(exchange);
}

bool approval_ask(struct exchange *exchange)
{
    if (exchange->approval != APPROVAL_UNASKED || !is_worth_asking(exchange, exchange->policy))
        return false;
    exchange->approval = APPROVAL_AWAITED;
    exchange->verdict.host_rules = policy_approved_rules();
    exchange->permit.answered = on_answer;
    permit_await(&exchange->permit);
    relay.hooks->want_approval(exchange->permit.id, &exchange->to.host, &exchange->record,
                               exchange->login);
    return true;
}

void approval_review(struct exchange *exchange)
{
    if (is_worth_asking(exchange, relay.policy))
        return;
    relay.hooks->end_approval(exchange->permit.id, true);
    judge_again(exchange);
}

void approval_end(const struct exchange *exchange)
{
    if (exchange->approval == APPROVAL_AWAITED && exchange->permit.node.list)
        relay.hooks->end_approval(exchange->permit.id, false);
}
