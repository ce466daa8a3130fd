/* An exchange's way down: from the upstream, through the response scrubber, to the client. */
#include <stdlib.h>

#include "proxy/relay/exchange_state.h"
#include "proxy/relay/metering.h"
#include "proxy/relay/parent.h"
#include "proxy/relay/screening.h"
#include "tokens/token.h"

enum {
    MOST_INTERIM_RESPONSES = 32,
    HEAD_DELAY = 25, /* see response_head() */
};

static void pass_head(struct exchange *exchange, const struct head *head)
{
    if (head->status >= 200 || head->status == 101) {
        exchange->phase = PHASE_RESPONDING;
        exchange->record.status = head->status;
    }
    struct head shown = *head;
    if (metering_filters(exchange) && head->body == BODY_SIZED) {
        shown.body = BODY_STREAMED;
        shown.has_length = false;
    }
    exchange->client->ops->head(exchange->client, &shown);
}

static void release_head(void *owner)
{
    struct exchange *exchange = owner;
    if (!exchange->held_head)
        return;
    pass_head(exchange, exchange->held_head);
    timer_stop(&exchange->head_delay);
    free(exchange->held_head);
    exchange->held_head = NULL;
}

static bool accept_final(struct exchange *exchange, const struct head *head,
                         struct refusal *refusal)
{
    if (head->status == 407 && parent_takes_urls(&exchange->to)) {
        parent_refusal(&exchange->to.host, head->status, refusal);
        return false;
    }
    if (head->status == 101)
        exchange->request_ended = false;
    metering_watch_response(exchange, head);
    screening_watch_response(exchange);
    return !exchange->patterns ||
           response_body_open(&exchange->response_body, exchange->patterns, head, refusal);
}

/* A client accepts only a subprotocol that it offered. So if the server has picked the one with the
 * key, the client is given its own spelling, with the token. */
static void restore_subprotocol(const struct head *request, const struct head *head,
                                struct head *masked)
{
    const struct field *picked = fields_find(&head->fields, FIELD_SUBPROTOCOL);
    struct field *shown = picked ? &masked->fields.items[picked - head->fields.items] : NULL;
    if (!picked || bytes_equal(shown->value, picked->value))
        return;

    for (size_t i = 0; i < request->fields.count; i++) {
        const struct field *offer = &request->fields.items[i];
        struct bytes list = offer->value, item;
        while (offer->kind == FIELD_SUBPROTOCOL && list_next_item(&list, &item))
            if (token_appears_in(item))
                shown->value = item;
    }
}

/* A compressed body that holds a key cannot be mended. Its head waits a moment for the body's
 * start, so that the client is told why, rather than cut off, wherever that is possible. */
void response_head(struct exchange *exchange, const struct head *head)
{
    struct refusal refusal;
    bool is_final = head->status >= 200 || head->status == 101;
    request_forget(exchange);
    if (!is_final && ++exchange->interim_responses > MOST_INTERIM_RESPONSES)
        return; /* nothing makes an upstream wait with these, so the surplus is dropped */
    if (is_final && !accept_final(exchange, head, &refusal)) {
        exchange_refuse(exchange, &refusal);
        return;
    }

    struct head *masked = exchange->patterns ? response_scrub_head(exchange->patterns, head) : NULL;
    exchange->record.scrubbed |= masked != NULL;
    if (masked && head->status == 101)
        restore_subprotocol(exchange->request, head, masked);
    if (is_final && response_body_is_strict(&exchange->response_body)) {
        exchange->held_head = masked ? masked : head_copy(head);
        timer_init(&exchange->head_delay, release_head, exchange);
        timer_set(&exchange->head_delay, HEAD_DELAY);
        return;
    }
    pass_head(exchange, masked ? masked : head);
    free(masked);
}

static void pass_on(struct exchange *exchange, struct bytes data)
{
    if (data.len == 0)
        return;
    release_head(exchange);
    exchange->record.bytes_down += data.len;
    if (exchange->client->ops->data(exchange->client, data) == FLOW_WAIT)
        exchange->response_flow = FLOW_WAIT;
}

/* What came before a fault is delivered, unless the client can still be told of the fault. */
static void scrub_step(struct exchange *exchange, struct bytes *data, bool is_last)
{
    AUTO_SCRUBBED scrubbed = {0};
    struct refusal refusal;
    bool is_clean =
        response_body_step(&exchange->response_body, data, is_last, &scrubbed, &refusal);
    AUTO_BUF filtered = {0};
    if (is_clean || exchange->phase >= PHASE_RESPONDING)
        pass_on(exchange, metering_filter(exchange, scrubbed.data, is_last, &filtered));
    if (!is_clean)
        exchange_refuse(exchange, &refusal);
}

/* Consumes `data` until the turn is over. False if the exchange is. */
static bool scrub_for_a_turn(struct exchange *exchange, struct bytes *data)
{
    do
        scrub_step(exchange, data, false);
    while (data->len && !exchange_is_over(exchange) && !loop_turn_is_over());
    return !exchange_is_over(exchange);
}

static void pass_end(struct exchange *exchange, const struct fields *trailers)
{
    if (exchange->patterns)
        scrub_step(exchange, &NO_BYTES, true);
    if (exchange_is_over(exchange))
        return;
    release_head(exchange);
    exchange->phase = PHASE_RESPONDED;
    exchange->client->ops->end(exchange->client, trailers);
}

static void catch_up(void *owner)
{
    struct exchange *exchange = owner;
    struct backlog *backlog = &exchange->backlog;
    struct bytes rest = buf_view(&backlog->data);
    if (!scrub_for_a_turn(exchange, &rest))
        return;
    buf_consume(&backlog->data, buf_len(&backlog->data) - rest.len);
    exchange_note_activity(exchange);
    if (response_is_behind(exchange)) {
        task_defer(&backlog->task);
        return;
    }

    if (backlog->trailers) {
        pass_end(exchange, &backlog->trailers->fields);
        exchange_note_end(exchange);
    }
    if (exchange_is_over(exchange))
        return;
    if (backlog->failure)
        exchange_give_up(exchange, UPSTREAM_BROKE, backlog->failure);
    else if (exchange->response_flow == FLOW_GO)
        exchange->upstream->ops->resume(exchange->upstream);
}

/* The backlog is the exchange's own, so that other streams on an HTTP/2 connection go on. */
static void fall_behind(struct exchange *exchange, struct bytes data)
{
    struct backlog *backlog = &exchange->backlog;
    if (!response_is_behind(exchange)) {
        backlog->data.care = BUF_WIPED;
        backlog->task = TASK(catch_up, exchange);
        task_defer(&backlog->task);
    }
    buf_add(&backlog->data, data);
}

enum flow response_data(struct exchange *exchange, struct bytes data)
{
    if (!exchange->patterns)
        pass_on(exchange, bytes_take(&data, data.len));
    else if (!response_is_behind(exchange) && !scrub_for_a_turn(exchange, &data))
        return FLOW_GO;

    if (data.len)
        fall_behind(exchange, data);
    if (exchange->response_flow == FLOW_WAIT || response_is_behind(exchange))
        return exchange_hold_back(exchange);
    return FLOW_GO;
}

void response_end(struct exchange *exchange, const struct fields *trailers)
{
    struct head head = {.fields = *trailers};
    struct head *masked =
        exchange->patterns ? response_scrub_head(exchange->patterns, &head) : NULL;
    exchange->record.scrubbed |= masked != NULL;
    if (response_is_behind(exchange)) {
        exchange->backlog.trailers = masked ? masked : head_copy(&head);
        return;
    }
    pass_end(exchange, masked ? &masked->fields : trailers);
    free(masked);
}

void response_forget(struct exchange *exchange)
{
    exchange->record.scrubbed |= response_body_held_key(&exchange->response_body);
    response_body_close(&exchange->response_body);
    task_cancel(&exchange->backlog.task);
    buf_free(&exchange->backlog.data);
    free(exchange->backlog.trailers);
    timer_stop(&exchange->head_delay);
    free(exchange->held_head);
}
