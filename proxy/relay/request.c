/* An exchange's way up: from the client, through injection, to the upstream. */
#include <stdlib.h>

#include "proxy/policy/inject.h"
#include "proxy/policy/oauth_emulator.h"
#include "proxy/relay/exchange_state.h"
#include "proxy/relay/parent.h"
#include "proxy/relay/relay.h"

#define LARGEST_REPEATED_BODY (64 * KIB)
enum { MOST_SENDINGS = 4 };

void request_forget(struct exchange *exchange)
{
    free(exchange->trailers);
    exchange->trailers = NULL;
    exchange->is_spent = true;
    task_cancel(&exchange->inspection);
    body_excerpt_free(exchange->excerpt);
    exchange->excerpt = NULL;
    buf_free(&exchange->body);
}

/* `space` gets the parts that the head then points into. */
static void address_to_parent(const struct exchange *exchange, struct injected *injected,
                              struct buf *space)
{
    struct head *head = &injected->head;
    struct host_text authority = parent_authority(exchange->policy->config, &exchange->to.host);
    struct bytes named = bytes_of(authority.text);
    if (bytes_ends(named, ":80"))
        named.len -= strlen(":80"); /* the parent writes Host anew from this (RFC 9112 §3.2.2) */
    buf_printf(space, "http://%.*s", BYTES_ARG(named));
    buf_add(space, bytes_is(head->target, "*") ? NO_BYTES : head->target);
    size_t target_length = buf_len(space);
    parent_authorization(exchange->policy->parent.key, space);

    struct bytes authorization = buf_view(space);
    head->target = bytes_take(&authorization, target_length);
    if (authorization.len)
        head->fields.items[head->fields.count++] =
            (struct field){.name = BYTES("Proxy-Authorization"), authorization};
}

static enum flow send_start(struct exchange *exchange, struct side *upstream)
{
    struct head request = *exchange->request;
    struct host_text authority;
    request.scheme = exchange->to.secure ? SCHEME_HTTPS : SCHEME_HTTP;
    if (request.authority.len == 0 && !fields_find(&request.fields, FIELD_HOST)) {
        authority = host_format_short(&exchange->to.host);
        request.authority = bytes_of(authority.text);
    }

    struct injected injected;
    AUTO_BUF space = {.care = BUF_WIPED};
    inject(&request, buf_view(&exchange->body), &exchange->verdict, &injected);
    if (parent_takes_urls(&exchange->to))
        address_to_parent(exchange, &injected, &space);

    upstream->ops->head(upstream, &injected.head);
    enum flow flow = injected.body.len ? upstream->ops->data(upstream, injected.body) : FLOW_GO;
    inject_wipe(&injected);
    return flow;
}

/* Not before the request is sent, as a key can be renewed until then. */
static void choose_patterns(struct exchange *exchange)
{
    struct shared_patterns *patterns = policy_patterns(
        exchange->policy, exchange->verdict.host_rules, parent_takes_urls(&exchange->to));
    if (!patterns || patterns->patterns.count == 0 || exchange->is_duplex)
        return;
    shared_patterns_drop(&exchange->held_patterns);
    exchange->held_patterns = shared_patterns_hold(patterns);
    exchange->patterns = &patterns->patterns;
    sieve_narrow_request(exchange->request);
}

static void on_served(struct pool_waiter *waiter, struct side *upstream)
{
    struct exchange *exchange = OWNER(waiter, struct exchange, waiter);
    exchange->upstream = upstream;
    upstream->exchange = exchange;
    exchange->sendings++;

    choose_patterns(exchange);
    enum flow flow = send_start(exchange, upstream);
    if (exchange->request_ended)
        upstream->ops->end(upstream,
                           exchange->trailers ? &exchange->trailers->fields : &(struct fields){0});

    if (exchange->to.protocol == UPSTREAM_TUNNEL)
        response_head(exchange, &(struct head){.status = 200, .body = BODY_STREAMED});
    if (buf_len(&exchange->body) > LARGEST_REPEATED_BODY)
        request_forget(exchange);
    if (flow == FLOW_GO)
        exchange_resume(upstream);
}

static void on_refused(struct pool_waiter *waiter, const struct refusal *refusal)
{
    exchange_refuse(OWNER(waiter, struct exchange, waiter), refusal);
}

static void ask_for_upstream(struct exchange *exchange)
{
    exchange->waiter = (struct pool_waiter){
        .is_repeatable =
            request_is_idempotent(exchange->request) && !request_has_body(exchange->request),
        .served = on_served,
        .refused = on_refused,
    };
    pool_request(&exchange->waiter, &exchange->to);
}

static void on_permit(struct permit *permit, millis wait, size_t index)
{
    struct exchange *exchange = OWNER(permit, struct exchange, permit);
    struct refusal refusal;
    if (wait == 0) {
        ask_for_upstream(exchange);
        return;
    }

    const struct credential *credential =
        policy_grant(exchange->policy, exchange->verdict.token_entries[index]->credential)
            ->credential;
    unsigned seconds = (unsigned)((wait + 999) / 1000);
    refusal_set(&refusal, REFUSAL_RATE_LIMITED,
                "%s has reached its rate. Try again in %u s, or raise its `rate` (egress.yaml, "
                "line %u) and run: hermes-egress reload",
                credential->name, seconds, credential->line);
    refusal.retry_after = seconds;
    exchange_refuse(exchange, &refusal);
}

/* The policy has seen all that it needs to. */
static void proceed(struct exchange *exchange)
{
    const struct verdict *verdict = &exchange->verdict;
    struct own_response response;
    if (verdict->asks_for_token) {
        oauth_emulator_answer(exchange->request, buf_view(&exchange->body),
                              verdict->token_entries[0], &response);
        exchange_respond(exchange, &response);
        return;
    }

    exchange->permit.answered = on_permit;
    if (!permit_request(&exchange->permit, exchange->policy, verdict))
        ask_for_upstream(exchange);
}

static bool has_room_to_gather(struct exchange *exchange, uint64_t size)
{
    struct refusal refusal;
    size_t limit = exchange->policy->config->limits.buffered_body_bytes;
    if (size <= limit)
        return true;

    refusal_set(&refusal, REFUSAL_BODY_TOO_LARGE,
                "A body for %s can hold a key or must be signed, so it has to be read whole, and "
                "this one is larger than %zu bytes. Send less, or raise "
                "limits.buffered_body_bytes in egress.yaml.",
                exchange->to.host.name, limit);
    exchange_refuse(exchange, &refusal);
    return false;
}

/* No upstream is there yet to say "continue", so we do. */
static void begin_gathering(struct exchange *exchange)
{
    struct head *request = exchange->request;
    if (!has_room_to_gather(exchange, request->length))
        return;

    exchange->is_gathering = true;
    if (!request_expects_continue(request))
        return;
    fields_drop(&request->fields, FIELD_EXPECT);
    exchange->client->ops->head(exchange->client,
                                &(struct head){.status = 100, .reason = BYTES("Continue")});
}

void request_start(struct exchange *exchange)
{
    exchange->is_duplex = exchange->to.protocol == UPSTREAM_TUNNEL;
    (exchange->verdict.needs_body ? begin_gathering : proceed)(exchange);
}

static enum flow gather(struct exchange *exchange, struct bytes data)
{
    if (!has_room_to_gather(exchange, buf_len(&exchange->body) + data.len))
        return FLOW_GO;
    buf_add(&exchange->body, data);
    return relay_is_out_of_memory() ? exchange_hold_back(exchange, &exchange->request_waits)
                                    : FLOW_GO;
}

enum flow request_data(struct exchange *exchange, struct bytes data)
{
    struct side *upstream = exchange->upstream;
    exchange->record.bytes_up += data.len;
    if (exchange->is_gathering)
        return gather(exchange, data);

    if (upstream && buf_len(&exchange->body) + data.len > LARGEST_REPEATED_BODY)
        request_forget(exchange);
    if (!exchange->is_spent)
        buf_add(&exchange->body, data);

    bool has_room = upstream ? upstream->ops->data(upstream, data) == FLOW_GO
                             : buf_len(&exchange->body) < LARGEST_REPEATED_BODY;
    return has_room ? FLOW_GO : exchange_hold_back(exchange, &exchange->request_waits);
}

/* A token in it may have been revoked while the body came. */
static bool admit_body(struct exchange *exchange, struct refusal *refusal)
{
    return policy_decide_body(exchange->policy, &exchange->to, exchange->request,
                              buf_view(&exchange->body), exchange->excerpt, &exchange->verdict,
                              refusal) &&
           ((exchange->policy == relay.policy && !exchange->login) ||
            exchange_is_upheld(exchange, refusal));
}

static void pass_end(struct exchange *exchange, const struct fields *trailers)
{
    struct refusal refusal;
    if (!policy_admits_trailers(exchange->verdict.host_rules, trailers, &refusal)) {
        exchange_refuse(exchange, &refusal);
        return;
    }

    exchange->request_ended = true;
    if (exchange->upstream)
        exchange->upstream->ops->end(exchange->upstream, trailers);
    else if (exchange->is_gathering)
        proceed(exchange);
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
    if (is_admitted)
        pass_end(exchange, exchange->trailers ? &exchange->trailers->fields : &(struct fields){0});
    else
        exchange_refuse(exchange, &refusal);
}

void request_end(struct exchange *exchange, const struct fields *trailers)
{
    if (!exchange->is_spent && trailers->count)
        exchange->trailers = head_copy(&(struct head){.fields = *trailers});
    if (!exchange->is_gathering) {
        pass_end(exchange, trailers);
        return;
    }
    exchange->excerpt =
        policy_excerpt_body(exchange->request, buf_view(&exchange->body), &exchange->verdict);
    exchange->inspection = TASK(inspect_body, exchange);
    inspect_body(exchange);
}

bool request_retry(struct exchange *exchange, enum upstream_failure failure)
{
    if (exchange->is_spent || failure == UPSTREAM_BROKE || exchange->sendings == MOST_SENDINGS ||
        (failure == UPSTREAM_WAS_STALE && !request_is_idempotent(exchange->request)))
        return false;

    /* Its fellows in the pool are as likely to be dead, so this time they are checked. */
    exchange_release_upstream(exchange);
    exchange->waiter.is_repeatable = false;
    pool_request(&exchange->waiter, &exchange->to);
    return true;
}
