/* Meters the WebSocket of OpenAI's Responses API, on which each message asks for a response.
 *
 * Under a budget, a message is held until its worst case is reserved, and until the response before
 * it has ended. So each event belongs to the one open reservation. */
#include "proxy/relay/metering_state.h"
#include "proxy/relay/relay.h"

#define STEP (16 * KIB)

static void read_messages(void *owner);

/* An error has ended its reservation already. One that is open now is the next message's. */
static void charge_late_response(struct metering *metering)
{
    bool has_reservation = metering->has_reservation;
    metering->has_reservation = false;
    metering_charge(metering, metering->usage.report.is_final, false);
    metering->has_reservation = has_reservation;
}

void metering_note_message(struct metering *metering)
{
    struct held_messages *messages = &metering->messages;
    const struct usage_report *report = &metering->usage.report;
    usage_reader_end_message(&metering->usage);
    if (!report->has_ended)
        return;
    if (metering->is_budgeted && !metering->sent) {
        charge_late_response(metering);
        return;
    }

    messages->last_id = report->id;
    messages->last_context =
        report->is_final ? 1 + report->main.counts[UNIT_INPUT] + report->main.counts[UNIT_OUTPUT]
                         : 0;
    metering_charge(metering, report->has_begun || report->has_input, false);
    metering->task = metering->task.run ? metering->task : TASK(read_messages, metering);
    if (metering->is_budgeted)
        task_defer(&metering->task);
}

static void on_permit(struct permit *permit, const struct refusal *refusal)
{
    struct exchange *exchange = OWNER(permit, struct exchange, permit);
    struct metering *metering = exchange->metering;
    if (refusal) {
        exchange_refuse_message(exchange, refusal);
        return;
    }
    AUTO_BUF frames = buf_take(&metering->messages.frames);
    metering->sent = clock_steady();
    usage_reader_begin(&metering->usage, DIALECT_RESPONSES);
    request_pass_on(exchange, buf_view(&frames));
}

static bool reserve_for_message(struct metering *metering, struct refusal *refusal)
{
    struct exchange *exchange = metering->exchange;
    struct held_messages *messages = &metering->messages;
    struct request_facts *facts = &metering->request.facts;
    messages->is_reading = false;
    request_reader_end(&metering->request);
    if (!facts->objection && !facts->creates_response)
        facts->objection = "only a response.create shows what a message on this WebSocket may cost";
    metering->earlier_context =
        string_is(facts->previous.text, messages->last_id.text) && *facts->previous.text
            ? messages->last_context
            : 0;
    if (!metering_find_worst_case(metering, refusal))
        return false;

    metering->has_reservation = true;
    exchange->permit.answered = on_permit;
    permit_ask(&exchange->permit,
               &(struct permit_request){&exchange->verdict, false, &metering->worst});
    return true;
}

static bool take_step(struct metering *metering, struct bytes *in, struct refusal *refusal)
{
    struct held_messages *messages = &metering->messages;
    struct bytes piece;
    char plain[STEP];
    enum websocket_step step = websocket_parse(&messages->parser, in, &piece);
    if (step == WEBSOCKET_FLAW)
        return refuse(refusal, REFUSAL_BAD_REQUEST,
                      "A WebSocket frame is malformed or compressed.");
    if (step == WEBSOCKET_CONTROL)
        request_pass_on(metering->exchange, piece);
    if (step == WEBSOCKET_MORE || step == WEBSOCKET_CONTROL)
        return true;

    if (!messages->is_reading)
        request_reader_begin(&metering->request, DIALECT_RESPONSES);
    messages->is_reading = true;
    buf_add(&messages->frames, piece);
    if (step != WEBSOCKET_HEADER && piece.len) {
        websocket_unmask(&messages->parser, memcpy(plain, piece.ptr, piece.len), piece.len);
        request_reader_feed(&metering->request, bytes_at(plain, piece.len));
    }
    return step != WEBSOCKET_MESSAGE_END || reserve_for_message(metering, refusal);
}

/* While a response is open, only pings and the like go on. */
static bool may_read(const struct metering *metering)
{
    enum { BIT_CONTROL = 0x08 };
    const struct held_messages *messages = &metering->messages;
    const struct websocket_parser *parser = &messages->parser;
    if (!buf_len(&messages->unread))
        return parser->in_payload && !parser->remaining;
    return !metering->has_reservation || parser->gathered ||
           bytes_peek(buf_view(&messages->unread), 0) & BIT_CONTROL;
}

static void read_messages(void *owner)
{
    struct metering *metering = owner;
    struct exchange *exchange = metering->exchange;
    struct buf *unread = &metering->messages.unread;
    struct refusal refusal;
    while (!exchange_is_over(exchange) && may_read(metering)) {
        struct bytes offered = bytes_first(buf_view(unread), STEP), rest = offered;
        if (!take_step(metering, &rest, &refusal)) {
            exchange_refuse_message(exchange, &refusal);
            return;
        }
        if (exchange_is_over(exchange))
            return;
        buf_consume(unread, offered.len - rest.len);
        if (loop_turn_is_over()) {
            task_defer(&metering->task);
            return;
        }
    }
}

bool metering_holds_messages(const struct exchange *exchange)
{
    return exchange->metering && exchange->metering->is_budgeted && exchange->request->upgrades;
}

enum flow metering_hold_messages(struct exchange *exchange, struct bytes data)
{
    struct metering *metering = exchange->metering;
    struct held_messages *messages = &metering->messages;
    struct refusal refusal;
    buf_add(&messages->unread, data);
    if (metering->status != 101 || relay_is_out_of_memory() ||
        buf_len(&messages->unread) + buf_len(&messages->frames) >
            exchange->policy->config->limits.buffered_body_bytes) {
        refusal_set(&refusal, REFUSAL_BODY_TOO_LARGE,
                    "Under a budget, messages are read whole. Send less, or raise "
                    "limits.buffered_body_bytes in egress.yaml.");
        exchange_refuse(exchange, &refusal);
        return FLOW_GO;
    }
    metering->task = metering->task.run ? metering->task : TASK(read_messages, metering);
    read_messages(metering);
    return exchange_is_over(exchange) ? FLOW_GO : exchange->request_flow;
}
