#include "proxy/relay/screening.h"

#include "proxy/content/git_push.h"
#include "proxy/content/json_check.h"
#include "proxy/http/request_decoder.h"
#include "proxy/http/websocket.h"
#include "proxy/relay/relay.h"

#define STEP            (16 * KIB)
#define LARGEST_DECODED (64 * MIB)

struct screening {
    struct exchange *exchange;
    enum { READS_BODY, READS_PUSH, DISCARDS_PACK, READS_MESSAGES } state;
    struct json_check *json;

    struct request_decoder decoder;
    size_t read, decoded;
    struct task task;

    struct git_push push;

    struct websocket_parser parser;
    struct buf frames; /* of the present message, as they came */
    struct body_observer observer;
    bool upstream_is_in_message;
};

static void feed(struct screening *screening, struct bytes data)
{
    json_check_feed(screening->json, &(struct requester){relay.policy, screening->exchange->login},
                    data);
}

static void refuse_with(struct exchange *exchange, const struct refusal *refusal, bool has_own_form,
                        struct own_response *response)
{
    exchange->record.code = refusal->code;
    if (has_own_form)
        exchange_respond(exchange, response);
    else
        exchange_refuse(exchange, refusal);
}

/* A whole body, which may take several turns of the loop. */

static bool conclude_body(struct screening *screening, bool is_sound, struct refusal *refusal)
{
    if (screening->decoded > LARGEST_DECODED)
        return refuse(refusal, REFUSAL_BODY_TOO_LARGE,
                      "Its body decodes to over 64 MiB. Send less.");
    if (!is_sound || !request_decoder_is_whole(&screening->decoder))
        return refuse(refusal, REFUSAL_BAD_REQUEST, "Its compressed body is damaged.");
    return json_check_end(screening->json, refusal);
}

static void read_body(void *owner)
{
    struct screening *screening = owner;
    struct exchange *exchange = screening->exchange;
    struct bytes body = buf_view(&exchange->body), piece;
    bool is_sound = true;
    while (is_sound && (screening->read < body.len || screening->decoder.owes_output)) {
        struct bytes offered = bytes_first(bytes_from(body, screening->read), STEP), rest = offered;
        is_sound = request_decoder_step(&screening->decoder, &rest, &piece) &&
                   (screening->decoded += piece.len) <= LARGEST_DECODED;
        screening->read += offered.len - rest.len;
        feed(screening, piece);
        if (is_sound && screening->read + screening->decoder.owes_output != body.len &&
            loop_turn_is_over()) {
            task_defer(&screening->task);
            return;
        }
    }

    struct refusal refusal;
    struct own_response response;
    if (!conclude_body(screening, is_sound, &refusal)) {
        refuse_with(exchange, &refusal, json_check_respond(screening->json, &refusal, &response),
                    &response);
        return;
    }
    screening_free(exchange);
    gates_continue(exchange);
}

/* A push. git reads no answer before it has sent all, so a refused one is read to its end. */

static void read_push(struct screening *screening)
{
    struct exchange *exchange = screening->exchange;
    const struct git_rule *rule = exchange->verdict.content.git;
    struct git_push *push = &screening->push;
    struct refusal refusal;
    struct own_response response;
    if (screening->state == READS_PUSH &&
        !git_push_read(push, rule, buf_view(&exchange->body), exchange->request_ended))
        return;
    if (!push->cause) {
        screening_free(exchange);
        gates_continue(exchange);
        return;
    }

    screening->state = DISCARDS_PACK;
    buf_free(&exchange->body);
    if (exchange->request_ended || push->is_malformed) {
        git_rule_explain(rule, push->cause, &refusal);
        refuse_with(exchange, &refusal, git_push_respond(push, &refusal, &response), &response);
    }
}

/* A WebSocket. Each message goes on only once it is whole. */

static const char *observe(struct body_observer *observer, const struct body_piece *piece)
{
    if (piece->kind != PIECE_CONTROL)
        OWNER(observer, struct screening, observer)->upstream_is_in_message = !piece->ends_message;
    return NULL;
}

void screening_watch_response(struct exchange *exchange)
{
    if (exchange->screening)
        body_decoder_add(&exchange->response_body.decoder, &exchange->screening->observer);
}

static bool end_message(struct screening *screening, struct buf *passed, struct refusal *refusal)
{
    AUTO_BUF frames = buf_take(&screening->frames);
    bool is_admitted = json_check_end(screening->json, refusal);
    json_check_free(screening->json);
    screening->json = NULL;
    buf_add(passed, is_admitted ? buf_view(&frames) : NO_BYTES);
    return is_admitted;
}

static bool take_step(struct screening *screening, struct bytes *in, struct buf *passed,
                      struct refusal *refusal)
{
    struct bytes offered = bytes_first(*in, STEP), rest = offered, piece;
    char plain[STEP];
    enum websocket_step step = websocket_parse(&screening->parser, &rest, &piece);
    bytes_take(in, offered.len - rest.len);
    if (step == WEBSOCKET_FLAW)
        return refuse(refusal, REFUSAL_BAD_REQUEST,
                      "A WebSocket frame is malformed or compressed.");
    if (step == WEBSOCKET_MORE || step == WEBSOCKET_CONTROL) {
        buf_add(passed, step == WEBSOCKET_CONTROL ? piece : NO_BYTES);
        return true;
    }

    if (!screening->json)
        screening->json = json_check_new(&(struct content_rules){.checks_fetch = true},
                                         screening->exchange->request);
    buf_add(&screening->frames, piece);
    if (step != WEBSOCKET_HEADER && piece.len) {
        websocket_unmask(&screening->parser, memcpy(plain, piece.ptr, piece.len), piece.len);
        feed(screening, bytes_at(plain, piece.len));
    }
    return gates_may_buffer(screening->exchange, buf_len(&screening->frames), refusal) &&
           (step != WEBSOCKET_MESSAGE_END || end_message(screening, passed, refusal));
}

static enum flow read_messages(struct screening *screening, struct bytes data)
{
    struct exchange *exchange = screening->exchange;
    const struct websocket_parser *parser = &screening->parser;
    AUTO_BUF passed = {0};
    struct refusal refusal;
    while (data.len || (parser->in_payload && !parser->remaining))
        if (!take_step(screening, &data, &passed, &refusal)) {
            bool can_be_told = exchange->record.status == 101 && !response_is_behind(exchange) &&
                               !screening->upstream_is_in_message;
            (can_be_told ? exchange_refuse_message : exchange_refuse)(exchange, &refusal);
            return FLOW_GO;
        }
    if (relay_is_out_of_memory())
        return exchange_hold_back(exchange);
    return buf_len(&passed) ? request_screened_data(exchange, buf_view(&passed)) : FLOW_GO;
}

enum gate_result screening_gate(struct exchange *exchange, struct refusal *refusal)
{
    const struct content_rules *rules = &exchange->verdict.content;
    bool is_push = rules->git_body == GIT_BODY_PUSH;
    if (!is_push && !content_rules_need_json(rules))
        return GATE_ADMITS;
    if (is_push && content_rules_need_json(rules)) {
        git_rule_explain(rules->git, "its credential takes only JSON", refusal);
        return GATE_REFUSES;
    }

    struct screening *screening = exchange->screening = NEW(struct screening);
    *screening = (struct screening){exchange, .task = TASK(read_body, screening),
                                    .parser.reads_client = true, .observer.observe = observe};
    screening->state = exchange->request->upgrades ? READS_MESSAGES
                       : is_push                   ? READS_PUSH
                                                   : READS_BODY;
    if (screening->state == READS_MESSAGES)
        return GATE_ADMITS;
    if (is_push) {
        gates_invite_body(exchange);
        read_push(screening);
        return GATE_WAITS;
    }

    if (!request_decoder_open(&screening->decoder, exchange->request)) {
        refusal_set(refusal, REFUSAL_BAD_REQUEST,
                    "Its body has to be checked, so it can be compressed only with gzip or zstd.");
        return GATE_REFUSES;
    }
    screening->json = json_check_new(rules, exchange->request);
    read_body(screening);
    return GATE_WAITS;
}

enum flow screening_data(struct exchange *exchange, struct bytes data)
{
    struct screening *screening = exchange->screening;
    if (screening->state == READS_MESSAGES)
        return read_messages(screening, data);
    if (screening->state == READS_PUSH) {
        buf_add(&exchange->body, data);
        read_push(screening);
    }
    return !exchange_is_over(exchange) && relay_is_out_of_memory() ? exchange_hold_back(exchange)
                                                                   : FLOW_GO;
}

void screening_end(struct exchange *exchange)
{
    if (exchange->screening->state != READS_MESSAGES)
        read_push(exchange->screening);
}

void screening_free(struct exchange *exchange)
{
    struct screening *screening = exchange->screening;
    if (!screening)
        return;
    task_cancel(&screening->task);
    json_check_free(screening->json);
    request_decoder_free(&screening->decoder);
    git_push_free(&screening->push);
    buf_free(&screening->frames);
    loop_free_later(screening);
    exchange->screening = NULL;
}
