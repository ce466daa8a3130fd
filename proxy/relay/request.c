/* An exchange's way up: from the client, through injection, to the upstream. */
#include <stdlib.h>

#include "proxy/policy/inject.h"
#include "proxy/relay/exchange_state.h"
#include "proxy/relay/metering.h"
#include "proxy/relay/parent.h"
#include "proxy/relay/screening.h"

#define LARGEST_REPEATED_BODY (64 * KIB)
enum { MOST_SENDINGS = 4 };

const struct fields *request_trailers(const struct exchange *exchange)
{
    static const struct fields none;
    return exchange->trailers ? &exchange->trailers->fields : &none;
}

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

/* The broker has written the first line. `space` gets what the head then points into. */
static void address_to_parent(const struct exchange *exchange, struct head *head, struct buf *space)
{
    parent_authorization(exchange->policy->parent.key, space);
    head->target = NO_BYTES;
    if (buf_len(space))
        head->fields.items[head->fields.count++] =
            (struct field){.name = BYTES("Proxy-Authorization"), buf_view(space)};
}

static void write_line_for_parent(const struct exchange *exchange, struct buf *out)
{
    struct injected injected;
    inject(exchange->request, buf_view(&exchange->body), &exchange->verdict, &injected);
    buf_printf(out, "%.*s ", BYTES_ARG(injected.head.method));
    buf_add(out, bytes_is(injected.head.target, "*") ? NO_BYTES : injected.head.target);
    inject_wipe(&injected);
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
        address_to_parent(exchange, &injected.head, &space);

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
    static const struct secret_patterns none; /* others need the body decoded too */
    bool has_patterns = patterns && patterns->patterns.count;
    if ((!has_patterns && !exchange->metering && !exchange->screening) ||
        exchange_is_duplex(exchange))
        return;
    shared_patterns_drop(&exchange->held_patterns);
    exchange->held_patterns = has_patterns ? shared_patterns_hold(patterns) : NULL;
    exchange->patterns = has_patterns ? &patterns->patterns : &none;
    body_narrow_request(exchange->request);
}

static void on_served(struct pool_waiter *waiter, struct side *upstream)
{
    struct exchange *exchange = OWNER(waiter, struct exchange, waiter);
    exchange->upstream = upstream;
    upstream->exchange = exchange;
    exchange->phase = PHASE_SENT;
    exchange->sendings++;

    choose_patterns(exchange);
    enum flow flow = send_start(exchange, upstream);
    if (exchange->request_ended)
        upstream->ops->end(upstream, request_trailers(exchange));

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

static void await_connection(struct exchange *exchange, bool is_repeatable)
{
    AUTO_BUF line = {.care = BUF_WIPED};
    if (parent_takes_urls(&exchange->to))
        write_line_for_parent(exchange, &line);
    exchange->phase = PHASE_CONNECTING;
    exchange->waiter = (struct pool_waiter){.is_repeatable = is_repeatable,
                                            .line = buf_view(&line),
                                            .served = on_served,
                                            .refused = on_refused};
    pool_request(&exchange->waiter, &exchange->to);
}

void request_send(struct exchange *exchange)
{
    exchange_journal(exchange);
    await_connection(exchange, request_is_idempotent(exchange->request) &&
                                   !request_has_body(exchange->request));
}

enum flow request_pass_on(struct exchange *exchange, struct bytes data)
{
    struct side *upstream = exchange->upstream;
    if (upstream && buf_len(&exchange->body) + data.len > LARGEST_REPEATED_BODY)
        request_forget(exchange);
    if (!exchange->is_spent)
        buf_add(&exchange->body, data);

    bool has_room = upstream ? upstream->ops->data(upstream, data) == FLOW_GO
                             : buf_len(&exchange->body) < LARGEST_REPEATED_BODY;
    return has_room ? FLOW_GO : (exchange->request_flow = exchange_hold_back(exchange));
}

enum flow request_data(struct exchange *exchange, struct bytes data)
{
    exchange->record.bytes_up += data.len;
    return exchange->screening ? screening_data(exchange, data)
                               : request_screened_data(exchange, data);
}

enum flow request_screened_data(struct exchange *exchange, struct bytes data)
{
    if (metering_holds_messages(exchange))
        return metering_hold_messages(exchange, data);
    metering_watch_request(exchange, data);
    return exchange->phase == PHASE_BUFFERING ? gates_buffer_body(exchange, data)
                                              : request_pass_on(exchange, data);
}

void request_end(struct exchange *exchange, const struct fields *trailers)
{
    struct refusal refusal;
    if (!exchange->is_spent && trailers->count)
        exchange->trailers = head_copy(&(struct head){.fields = *trailers});
    if (exchange->phase == PHASE_BUFFERING) {
        gates_inspect_body(exchange);
        return;
    }
    if (!policy_admits_trailers(exchange->verdict.host_rules, trailers, &refusal)) {
        exchange_refuse(exchange, &refusal);
        return;
    }

    exchange->request_ended = true;
    if (exchange->upstream)
        exchange->upstream->ops->end(exchange->upstream, trailers);
    else if (exchange->screening)
        screening_end(exchange);
}

bool request_retry(struct exchange *exchange, enum upstream_failure failure)
{
    if (exchange->is_spent || failure == UPSTREAM_BROKE || exchange->sendings == MOST_SENDINGS ||
        (failure == UPSTREAM_WAS_STALE && !request_is_idempotent(exchange->request)))
        return false;

    /* The other connections in the pool are as likely to be dead, so this time they are checked. */
    exchange_release_upstream(exchange);
    await_connection(exchange, false);
    return true;
}
