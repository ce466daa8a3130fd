/* The gates that a request passes, in order, before it is sent. Each admits it, refuses it, or
 * makes it wait. A gate that makes it wait later calls gates_continue(), or ends the exchange. */
#include "proxy/policy/addresses.h"
#include "proxy/policy/oauth_emulator.h"
#include "proxy/relay/approval.h"
#include "proxy/relay/exchange_state.h"
#include "proxy/relay/metering.h"
#include "proxy/relay/relay.h"
#include "proxy/relay/screening.h"

/* The policy judges the request's head, and may have the user asked about its host. */

static enum gate_result policy_gate(struct exchange *exchange, struct refusal *refusal)
{
    struct destination *to = &exchange->to;
    struct verdict *verdict = &exchange->verdict;
    if (!policy_decide(exchange->policy, to, exchange->request, verdict, refusal))
        return refusal->code == REFUSAL_HOST_NOT_ALLOWED && approval_ask(exchange) ? GATE_WAITS
                                                                                   : GATE_REFUSES;
    if ((exchange->login &&
         !policy_admits_minted_holder(exchange->login, verdict->host_rules, &to->host, refusal)) ||
        !policy_admits_trailers(verdict->host_rules, request_trailers(exchange), refusal))
        return GATE_REFUSES;

    to->via_parent = !verdict->host_rules->is_host_port &&
                     addresses_via_parent(exchange->policy->config, &to->host);
    return GATE_ADMITS;
}

static enum gate_result load_gate(UNUSED struct exchange *exchange, struct refusal *refusal)
{
    return exchange_has_room(refusal) ? GATE_ADMITS : GATE_REFUSES;
}

/* A body that can hold a key, must be signed, is checked or is under a budget is read whole and
 * then judged. */

bool gates_may_buffer(const struct exchange *exchange, uint64_t size, struct refusal *refusal)
{
    size_t limit = exchange->policy->config->limits.buffered_body_bytes;
    return size <= limit || refuse(refusal, REFUSAL_BODY_TOO_LARGE,
                                   "A body for %s can hold a key, must be signed, is checked or "
                                   "is under a budget, so it has to be read whole, and "
                                   "this one is larger than %zu bytes. Send less, or raise "
                                   "limits.buffered_body_bytes in egress.yaml.",
                                   exchange->to.host.name, limit);
}

/* Some of the body has come already if the request has waited for the user. */
void gates_invite_body(struct exchange *exchange)
{
    struct side *client = exchange->client;
    if (request_expects_continue(exchange->request)) {
        fields_drop(&exchange->request->fields, FIELD_EXPECT);
        client->ops->head(client, &(struct head){.status = 100, .reason = BYTES("Continue")});
    }
    if (exchange->request_flow == FLOW_WAIT) {
        exchange->request_flow = FLOW_GO;
        client->ops->resume(client);
    }
}

static enum gate_result body_gate(struct exchange *exchange, struct refusal *refusal)
{
    if (!exchange->verdict.needs_body)
        return GATE_ADMITS;
    if (!gates_may_buffer(exchange, exchange->request->length, refusal))
        return GATE_REFUSES;

    exchange->phase = PHASE_BUFFERING;
    gates_invite_body(exchange);
    if (exchange->request_ended)
        gates_inspect_body(exchange);
    return GATE_WAITS;
}

enum flow gates_buffer_body(struct exchange *exchange, struct bytes data)
{
    struct refusal refusal;
    if (!gates_may_buffer(exchange, buf_len(&exchange->body) + data.len, &refusal)) {
        exchange_refuse(exchange, &refusal);
        return FLOW_GO;
    }
    buf_add(&exchange->body, data);
    return relay_is_out_of_memory() ? exchange_hold_back(exchange) : FLOW_GO;
}

/* A token in it may have been revoked while the body came. */
static bool admit_body(struct exchange *exchange, struct refusal *refusal)
{
    return policy_decide_body(exchange->policy, &exchange->to, exchange->request,
                              buf_view(&exchange->body), exchange->excerpt, &exchange->verdict,
                              refusal) &&
           ((exchange->policy == relay.policy && !exchange->login) ||
            exchange_is_upheld(exchange, refusal)) &&
           policy_admits_trailers(exchange->verdict.host_rules, request_trailers(exchange),
                                  refusal);
}

static void inspect_body(void *owner)
{
    struct exchange *exchange = owner;
    struct refusal refusal;
    if (exchange->excerpt && !body_excerpt_fill(exchange->excerpt, loop_turn_is_over)) {
        task_defer(&exchange->inspection);
        return;
    }

    bool is_admitted = admit_body(exchange, &refusal);
    body_excerpt_free(exchange->excerpt);
    exchange->excerpt = NULL;
    if (!is_admitted) {
        exchange_refuse(exchange, &refusal);
        return;
    }
    exchange->request_ended = true;
    gates_continue(exchange);
}

void gates_inspect_body(struct exchange *exchange)
{
    exchange->excerpt =
        policy_excerpt_body(exchange->request, buf_view(&exchange->body), &exchange->verdict);
    exchange->inspection = TASK(inspect_body, exchange);
    inspect_body(exchange);
}

/* We answer a request for an access token ourselves, so it goes no further. */

static enum gate_result oauth_gate(struct exchange *exchange, UNUSED struct refusal *refusal)
{
    struct own_response response;
    if (!exchange->verdict.asks_for_token)
        return GATE_ADMITS;
    oauth_emulator_answer(exchange->request, buf_view(&exchange->body),
                          exchange->verdict.token_entries[0], &response);
    exchange_respond(exchange, &response);
    return GATE_WAITS;
}

/* The ledger counts the requests that are under a rate, and reserves for those under a budget. */

static void on_permit(struct permit *permit, const struct refusal *refusal)
{
    struct exchange *exchange = OWNER(permit, struct exchange, permit);
    if (refusal)
        exchange_refuse(exchange, refusal);
    else
        gates_continue(exchange);
}

static enum gate_result permit_gate(struct exchange *exchange, UNUSED struct refusal *refusal)
{
    struct permit_request request = {&exchange->verdict,
                                     verdict_has_rate(&exchange->verdict, exchange->policy),
                                     metering_reservation(exchange)};
    if (!request.counts_for_rates && !request.reservation)
        return GATE_ADMITS;
    exchange->permit.answered = on_permit;
    permit_ask(&exchange->permit, &request);
    return GATE_WAITS;
}

static enum gate_result (*const gates[])(struct exchange *exchange, struct refusal *refusal) = {
    policy_gate, load_gate,      metering_gate,   body_gate,
    oauth_gate,  screening_gate, worst_case_gate, permit_gate,
};

void gates_continue(struct exchange *exchange)
{
    struct refusal refusal;
    enum gate_result result = GATE_ADMITS;
    exchange->phase = PHASE_GATED;
    while (result == GATE_ADMITS && exchange->next_gate < COUNT(gates))
        result = gates[exchange->next_gate++](exchange, &refusal);

    if (result == GATE_ADMITS)
        request_send(exchange);
    else if (result == GATE_REFUSES)
        exchange_refuse(exchange, &refusal);
}
