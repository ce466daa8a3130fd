#include <stdlib.h>

#include "proxy/http/websocket.h"
#include "proxy/relay/approval.h"
#include "proxy/relay/exchange_state.h"
#include "proxy/relay/metering.h"
#include "proxy/relay/relay.h"
#include "proxy/relay/screening.h"

#define SENDING_TIME SECONDS(2)

static struct list exchanges;

void exchange_note_activity(struct exchange *exchange)
{
    const struct limits *limits = &exchange->policy->config->limits;
    bool is_half_closed = exchange_is_duplex(exchange) &&
                          (exchange->request_ended || exchange->phase == PHASE_RESPONDED);
    timer_set(&exchange->silence, is_half_closed && limits->head_timeout < limits->silence_timeout
                                      ? limits->head_timeout
                                      : limits->silence_timeout);
}

static void release_side(struct side **slot)
{
    struct side *side = *slot;
    *slot = NULL;
    if (side) {
        side->exchange = NULL;
        side->ops->release(side);
    }
}

void exchange_release_upstream(struct exchange *exchange)
{
    approval_end(exchange);
    permit_cancel(&exchange->permit);
    pool_cancel(&exchange->waiter);
    release_side(&exchange->upstream);
}

/* `host` gets what the record then points into. */
static void fill_record(struct exchange *exchange, struct buf *host)
{
    struct audit_record *record = &exchange->record;
    const struct grant *grant = exchange->verdict.grant;
    const struct token_entry *entry =
        exchange->verdict.token_count ? exchange->verdict.token_entries[0] : exchange->login;
    policy_mask(exchange->policy, bytes_of(exchange->to.host.name), host);

    record->host = buf_view(host);
    record->port = exchange->to.host.port;
    record->credential = bytes_of(grant ? grant->credential->name : NULL);
    record->minted_holder =
        bytes_of(entry && entry->minted_holder ? entry->minted_holder->name : NULL);
}

void exchange_journal(struct exchange *exchange)
{
    AUTO_BUF host = {0};
    fill_record(exchange, &host);
    audit_journal_put(&relay.journal, &exchange->journal_entry, &exchange->record);
}

static void write_record(struct exchange *exchange)
{
    struct audit_record *record = &exchange->record;
    AUTO_BUF host = {0};
    fill_record(exchange, &host);
    record->duration = clock_steady() - exchange->started;
    record->complete = exchange->phase == PHASE_RESPONDED && !metering_has_lost_client(exchange);
    relay.hooks->audit(record);
    audit_journal_remove(&relay.journal, exchange->journal_entry);
}

/* The one exit. */
static void exchange_finish(struct exchange *exchange)
{
    response_forget(exchange);
    metering_settle(exchange);
    write_record(exchange);
    metering_free(exchange);
    screening_free(exchange);
    exchange_release_upstream(exchange);
    release_side(&exchange->client);

    request_forget(exchange);
    free(exchange->request);
    timer_stop(&exchange->silence);
    list_remove(&exchange->node);
    buf_free(&exchange->record_text);
    shared_patterns_drop(&exchange->held_patterns);
    policy_drop(exchange->policy);
    loop_free_later(exchange);
}

void exchange_respond(struct exchange *exchange, struct own_response *response)
{
    struct side *client = exchange->client;
    response->head.is_whole |= exchange->request && bytes_is(exchange->request->method, "HEAD");
    client->ops->head(client, &response->head);
    if (!response->head.is_whole)
        exchange->response_flow = client->ops->data(client, buf_view(&response->body));
    client->ops->end(client, &(struct fields){0});

    exchange->record.status = response->head.status;
    exchange->phase = PHASE_RESPONDED;
    buf_free(&response->body);
    exchange_finish(exchange);
}

void exchange_refuse(struct exchange *exchange, const struct refusal *refusal)
{
    struct own_response response;
    if (exchange->phase != PHASE_RESPONDED)
        exchange->record.code = refusal->code;
    if (exchange->phase >= PHASE_RESPONDING) {
        exchange_finish(exchange);
        return;
    }
    bool is_grpc = exchange->request && request_is_grpc(exchange->request);
    bool is_git = exchange->request && refusal->code == REFUSAL_GIT_NOT_ALLOWED &&
                  bytes_ends(request_path(exchange->request), "/info/refs");
    (is_grpc  ? refusal_respond_to_grpc
     : is_git ? refusal_respond_to_git
              : refusal_respond)(refusal, &response);
    exchange_respond(exchange, &response);
}

void exchange_refuse_message(struct exchange *exchange, const struct refusal *refusal)
{
    AUTO_BUF event = {0};
    AUTO_BUF frames = {0};
    refusal_write_event(refusal, &event);
    websocket_write_last_message(buf_view(&event), &frames);
    exchange->response_flow = exchange->client->ops->data(exchange->client, buf_view(&frames));
    exchange->client->ops->end(exchange->client, &(struct fields){0});
    exchange_refuse(exchange, refusal);
}

static bool has_valid_login(const struct exchange *exchange, struct refusal *refusal)
{
    return !exchange->login || policy_token_by_digest(relay.policy, exchange->login->digest) ||
           refuse(refusal, REFUSAL_TOKEN_INVALID,
                  "The token that was given as the proxy password is no longer valid. Take a "
                  "new one from `hermes-egress token mint`.");
}

bool exchange_is_upheld(const struct exchange *exchange, struct refusal *refusal)
{
    const struct token_entry *login =
        exchange->login ? policy_token_by_digest(relay.policy, exchange->login->digest) : NULL;
    const struct host_rules *host_rules = login && !exchange->verdict.asks_for_token
                                              ? policy_host_rules(relay.policy, &exchange->to.host)
                                              : NULL;
    return has_valid_login(exchange, refusal) &&
           policy_upholds(relay.policy, &exchange->to, exchange->request, &exchange->verdict,
                          refusal) &&
           (!host_rules ||
            policy_admits_minted_holder(login, host_rules, &exchange->to.host, refusal));
}

/* Its tokens are still valid, but their entries may have been replaced. */
static void renew_token_entries(struct exchange *exchange)
{
    struct verdict *verdict = &exchange->verdict;
    for (size_t i = 0; i < verdict->token_count; i++)
        verdict->token_entries[i] =
            token_index_get(&relay.tokens, verdict->token_entries[i]->digest);
    if (exchange->login)
        exchange->login = token_index_get(&relay.tokens, exchange->login->digest);
}

/* A request that has been sent needs no more of the rules that admitted it, so a long stream keeps
 * no old policy alive. One that an upstream has had for a while is not going to be sent again. */
static void leave_old_policy(struct exchange *exchange)
{
    struct verdict *verdict = &exchange->verdict;
    if (exchange->policy == relay.policy || !exchange->upstream ||
        !(exchange->is_spent || clock_steady() - exchange->started > SENDING_TIME))
        return;
    request_forget(exchange);
    const struct host_rules *host_rules = policy_host_rules(relay.policy, &exchange->to.host);
    verdict->host_rules = host_rules ? host_rules : policy_approved_rules();
    verdict->content = (struct content_rules){.checks_fetch = verdict->content.checks_fetch};
    verdict->grant = verdict->token_count
                         ? policy_grant(relay.policy, verdict->token_entries[0]->credential)
                         : NULL;
    verdict->swap_count = 0;
    policy_drop(exchange->policy);
    exchange->policy = policy_hold(relay.policy);
}

bool exchanges_review(void)
{
    struct list unjudged = {0};
    struct refusal refusal;
    bool keeps_old_policy = false;
    while (exchanges.first)
        list_append(&unjudged, exchanges.first);

    for (struct exchange *exchange;
         (exchange = LIST_ITEM(unjudged.first, struct exchange, node));) {
        list_append(&exchanges, &exchange->node);
        bool awaits_user = exchange->approval == APPROVAL_AWAITED;
        if (!(awaits_user ? has_valid_login : exchange_is_upheld)(exchange, &refusal)) {
            exchange_refuse(exchange, &refusal);
            continue;
        }
        renew_token_entries(exchange);
        if (awaits_user) {
            approval_review(exchange);
            continue;
        }
        if (!metering_is_upheld(exchange, &refusal)) {
            exchange_refuse(exchange, &refusal);
            continue;
        }
        leave_old_policy(exchange);
        keeps_old_policy |= exchange->policy != relay.policy;
    }
    return keeps_old_policy;
}

void exchanges_end(void)
{
    while (exchanges.first)
        exchange_finish(OWNER(exchanges.first, struct exchange, node));
}

static bool refuse_overload(struct refusal *refusal, const char *limit)
{
    return refuse(refusal, REFUSAL_OVERLOADED,
                  "Too much is under way at once. Try again, or raise limits.%s in egress.yaml.",
                  limit);
}

bool exchange_has_room(struct refusal *refusal)
{
    if (exchanges.count > relay_connection_limit())
        return refuse_overload(refusal, "connections");
    return !relay_is_out_of_memory() || refuse_overload(refusal, "memory");
}

enum flow exchange_hold_back(struct exchange *exchange)
{
    struct refusal refusal;
    if (!relay_is_out_of_memory())
        return FLOW_WAIT;

    refuse_overload(&refusal, "memory");
    exchange_refuse(exchange, &refusal);
    return FLOW_GO;
}

static void on_silence(void *owner)
{
    struct exchange *exchange = owner;
    struct refusal refusal;
    bool awaits_client =
        !exchange->request_ended && exchange->request_flow == FLOW_GO &&
        (exchange->phase == PHASE_BUFFERING || (exchange->upstream && exchange->record.bytes_up));

    if (exchange->response_flow == FLOW_WAIT) {
        exchange_finish(exchange); /* the client has stopped reading */
        return;
    }
    if (exchange->approval == APPROVAL_AWAITED)
        refusal_set(&refusal, REFUSAL_HOST_NOT_ALLOWED,
                    "%s is not allowed, and nobody answered within limits.silence_timeout.",
                    exchange->to.host.name);
    else if (exchange->permit.node.list)
        refusal_set(&refusal, REFUSAL_OVERLOADED,
                    "Other requests have reserved the rest of its budget for longer than "
                    "limits.silence_timeout. Try again.");
    else if (awaits_client && exchange->phase < PHASE_RESPONDING)
        refusal_set(&refusal, REFUSAL_BAD_REQUEST,
                    "The request's body stopped arriving for longer than limits.silence_timeout.");
    else
        refusal_set(&refusal, REFUSAL_UPSTREAM_TIMEOUT,
                    "%s was silent for longer than limits.silence_timeout in egress.yaml. Try "
                    "again, or raise that limit.",
                    exchange->to.host.name);
    exchange_refuse(exchange, &refusal);
}

static void describe_request(struct exchange *exchange, const struct head *request)
{
    struct buf *text = &exchange->record_text;
    policy_mask(exchange->policy, request->method, text);
    size_t method_length = buf_len(text);
    policy_mask(exchange->policy, request_path(request), text);

    exchange->record.method = bytes_first(buf_view(text), method_length);
    exchange->record.path = bytes_from(buf_view(text), method_length);
}

static struct exchange *exchange_new(struct side *client, const struct head *request)
{
    struct exchange *exchange = NEW(struct exchange);
    exchange->policy = policy_hold(relay.policy);
    exchange->client = client;
    exchange->started = clock_steady();
    exchange->record.time = clock_wall();
    if (request) {
        exchange->request = head_copy(request);
        describe_request(exchange, exchange->request);
    }

    client->exchange = exchange;
    list_append(&exchanges, &exchange->node);
    timer_init(&exchange->silence, on_silence, exchange);
    return exchange;
}

void exchange_begin(struct side *client, const struct connection_info *connection_info,
                    const struct head *request)
{
    struct exchange *exchange = exchange_new(client, request);
    struct refusal refusal;
    if (connection_info->password)
        exchange->login = policy_token(exchange->policy, bytes_of(connection_info->password));
    if (!destination_find(connection_info, exchange->request, &exchange->to, &refusal)) {
        exchange_refuse(exchange, &refusal);
        return;
    }
    exchange_note_activity(exchange);
    gates_continue(exchange);
    if (exchange->node.list && !exchange->journal_entry)
        exchange_journal(exchange);
}

void exchange_reject(struct side *client, const struct connection_info *connection_info,
                     const struct head *request, const struct refusal *refusal)
{
    struct exchange *exchange = exchange_new(client, request);
    struct refusal ignored;
    if (!request || !destination_find(connection_info, request, &exchange->to, &ignored))
        exchange->to = connection_destination(connection_info);
    exchange_refuse(exchange, refusal);
}

void exchange_move_client(struct side *from, struct side *to)
{
    to->exchange = from->exchange;
    to->exchange->client = to;
    from->exchange = NULL;
}

void exchange_head(struct side *upstream, const struct head *response)
{
    if (!upstream->exchange)
        return;
    exchange_note_activity(upstream->exchange);
    response_head(upstream->exchange, response);
}

enum flow exchange_data(struct side *from, struct bytes data)
{
    struct exchange *exchange = from->exchange;
    if (!exchange)
        return FLOW_GO;
    exchange_note_activity(exchange);
    return from == exchange->client ? request_data(exchange, data) : response_data(exchange, data);
}

void exchange_note_end(struct exchange *exchange)
{
    if (exchange_is_over(exchange))
        return;

    /* A server that has refused wants no more of the body; one that has accepted may. */
    if (exchange->phase == PHASE_RESPONDED &&
        (exchange->request_ended || exchange->record.status >= 300))
        exchange_finish(exchange);
    else
        exchange_note_activity(exchange);
}

void exchange_end(struct side *from, const struct fields *trailers)
{
    struct exchange *exchange = from->exchange;
    if (!exchange)
        return;
    if (from == exchange->client)
        request_end(exchange, trailers);
    else
        response_end(exchange, trailers);
    exchange_note_end(exchange);
}

void exchange_resume(struct side *side)
{
    struct exchange *exchange = side->exchange;
    if (!exchange)
        return;

    bool is_client = side == exchange->client;
    enum flow *flow = is_client ? &exchange->response_flow : &exchange->request_flow;
    struct side *producer = is_client ? exchange->upstream : exchange->client;
    if (*flow == FLOW_WAIT && producer) {
        *flow = FLOW_GO;
        exchange_note_activity(exchange);
        if (!is_client || !response_is_behind(exchange))
            producer->ops->resume(producer);
    }
}

void exchange_client_failed(struct side *client, const struct refusal *refusal)
{
    if (client->exchange && refusal)
        exchange_refuse(client->exchange, refusal);
    else if (client->exchange && !metering_outlives_client(client->exchange))
        exchange_finish(client->exchange);
}

void exchange_upstream_failed(struct side *upstream, enum upstream_failure failure,
                              const char *cause)
{
    struct exchange *exchange = upstream->exchange;
    if (!exchange || request_retry(exchange, failure))
        return;
    if (!response_is_behind(exchange)) {
        exchange_give_up(exchange, failure, cause);
        return;
    }
    exchange->backlog.failure = cause;
    exchange_release_upstream(exchange);
}

void exchange_give_up(struct exchange *exchange, enum upstream_failure failure, const char *cause)
{
    if (exchange_is_duplex(exchange)) {
        exchange_finish(exchange); /* what it carries has its own ways to end */
        return;
    }

    struct refusal refusal;
    refusal_set(&refusal, REFUSAL_UPSTREAM_PROTOCOL, "%s did not answer properly: %s. %s",
                exchange->to.host.name, cause,
                failure == UPSTREAM_DECLINED ? "Try again." : "It may have acted on the request.");
    exchange_refuse(exchange, &refusal);
}
