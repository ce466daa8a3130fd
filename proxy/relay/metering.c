#include <stdlib.h>

#include "proxy/policy/scope.h"
#include "proxy/relay/metering_state.h"
#include "proxy/relay/relay.h"

#define MOST_WATCHED    (4 * MIB) /* of a request, in search of its model */
#define LARGEST_DECODED (64 * MIB)

enum { USUAL_COMPRESSION = 4 };

static const struct credential *credential_of(const struct exchange *exchange,
                                              const struct policy *policy, size_t token)
{
    return policy_grant(policy, exchange->verdict.token_entries[token]->credential)->credential;
}

static bool has_budget(const struct exchange *exchange, const struct policy *policy)
{
    for (size_t i = 0; i < exchange->verdict.token_count; i++) {
        const struct minted_holder *minted = exchange->verdict.token_entries[i]->minted_holder;
        if (credential_of(exchange, policy, i)->budget.period ||
            (minted ? minted->has_budget : policy->has_budget))
            return true;
    }
    return false;
}

static bool has_one_payer(const struct verdict *verdict)
{
    const struct token_entry *const *entries = verdict->token_entries;
    for (size_t i = 1; i < verdict->token_count; i++)
        if (entries[i]->minted_holder != entries[0]->minted_holder ||
            !string_is(entries[i]->credential, entries[0]->credential))
            return false;
    return true;
}

static bool is_exempt(const struct exchange *exchange, const struct policy *policy)
{
    for (size_t i = 0; i < exchange->verdict.token_count; i++) {
        strv paths = credential_of(exchange, policy, i)->unmetered;
        if (!paths || scope_objection(&(struct scope){.paths = paths}, exchange->request))
            return false;
    }
    return true;
}

static bool refuse_unmetered(const struct credential *credential, const char *why,
                             struct refusal *refusal)
{
    return refuse(refusal, REFUSAL_CANNOT_METER,
                  "A budget applies, and this request cannot be metered, as %s. To let it through "
                  "uncounted, add its path to `unmetered` of %s (egress.yaml, line %u) and run: "
                  "hermes-egress reload",
                  why, credential->name, credential->line);
}

/* Judges the head of a request that a budget applies to. */
static bool may_be_budgeted(const struct exchange *exchange, const struct credential *credential,
                            const struct billing *billing, struct refusal *refusal)
{
    if (billing->lacks_api)
        return refuse(
            refusal, REFUSAL_CANNOT_METER,
            "A budget applies, and this looks like a request to a model. To meter it, set "
            "`api: openai`, `anthropic` or `gemini` for %s (egress.yaml, line %u) and "
            "run: hermes-egress reload",
            credential->name, credential->line);
    const char *why =
        billing->kind == BILLS_UNSEEN        ? "it can cost money that its response does not show"
        : !has_one_payer(&exchange->verdict) ? "it has the tokens of several credentials"
                                             : billing->objection;
    return !why || refuse_unmetered(credential, why, refusal);
}

/* The first of its credentials that it can cost money with; or NULL. */
static const struct credential *find_billing(const struct exchange *exchange,
                                             const struct policy *policy, struct billing *out)
{
    for (size_t i = 0; i < exchange->verdict.token_count && !exchange->verdict.asks_for_token;
         i++) {
        const struct credential *credential = credential_of(exchange, policy, i);
        billing_find(credential, &exchange->to, exchange->request, out);
        if (out->kind != BILLS_NOTHING)
            return credential;
    }
    return NULL;
}

static const char *observe(struct body_observer *observer, const struct body_piece *piece)
{
    struct metering *metering = OWNER(observer, struct metering, observer);
    if (piece->kind == PIECE_CONTROL)
        return NULL;
    usage_reader_feed(&metering->usage, piece->content);
    if (piece->ends_message && metering->status == 101)
        metering_note_message(metering);
    return NULL;
}

static struct metering *metering_new(struct exchange *exchange, const struct billing *billing)
{
    struct metering *metering = NEW(struct metering);
    metering->exchange = exchange;
    metering->billing = *billing;
    metering->observer.observe = observe;
    metering->messages.parser.reads_client = true;
    request_reader_begin(&metering->request, billing->dialect);
    usage_reader_begin(&metering->usage, billing->dialect);
    return metering;
}

enum gate_result metering_gate(struct exchange *exchange, struct refusal *refusal)
{
    struct billing billing;
    const struct credential *credential = find_billing(exchange, exchange->policy, &billing);
    bool is_budgeted = credential && has_budget(exchange, exchange->policy) &&
                       !is_exempt(exchange, exchange->policy);
    if (is_budgeted && !may_be_budgeted(exchange, credential, &billing, refusal))
        return GATE_REFUSES;
    if (!credential || billing.kind != BILLS_BY_USAGE)
        return GATE_ADMITS;

    struct metering *metering = exchange->metering = metering_new(exchange, &billing);
    bool is_readable = request_decoder_open(&metering->decoder, exchange->request);
    metering->is_budgeted = is_budgeted;
    metering->has_read_enough =
        is_budgeted || !is_readable || *billing.model.text || exchange->request->upgrades;
    exchange->verdict.needs_body |= is_budgeted && !exchange->request->upgrades;
    return !is_budgeted || is_readable ||
                   refuse_unmetered(credential, "its body has an unknown coding", refusal)
               ? GATE_ADMITS
               : GATE_REFUSES;
}

/* Without a budget, the request is read only as far as its model. */
void metering_watch_request(struct exchange *exchange, struct bytes data)
{
    struct metering *metering = exchange->metering;
    while (metering && !metering->has_read_enough && (data.len || metering->decoder.owes_output)) {
        const struct request_facts *facts = &metering->request.facts;
        struct bytes piece;
        bool is_sound = request_decoder_step(&metering->decoder, &data, &piece);
        while (piece.len && !*facts->model.text)
            request_reader_feed(&metering->request, bytes_take(&piece, KIB));
        metering->has_read_enough = !is_sound || *facts->model.text || facts->size > MOST_WATCHED;
    }
}

static bool is_streamed(const struct metering *metering)
{
    const struct head *request = metering->exchange->request;
    return request->upgrades || metering->request.facts.streams ||
           bytes_ends(request_path(request), ":streamGenerateContent");
}

static struct order order_of(const struct metering *metering)
{
    return (struct order){metering->exchange->policy->config,
                          &metering->billing,
                          &metering->request.facts,
                          clock_wall(),
                          metering->earlier_context,
                          metering->is_budgeted,
                          is_streamed(metering) && metering->exchange->response_flow == FLOW_GO};
}

bool metering_find_worst_case(struct metering *metering, struct refusal *refusal)
{
    const struct exchange *exchange = metering->exchange;
    const char *objection = metering->request.facts.objection;
    struct order order = order_of(metering);
    return objection
               ? refuse_unmetered(credential_of(exchange, exchange->policy, 0), objection, refusal)
               : cost_at_worst(&order, &metering->worst, refusal);
}

/* These send it unasked, and the second refuses the option. */
static bool needs_asking(const struct metering *metering)
{
    const struct request_facts *facts = &metering->request.facts;
    return metering->billing.dialect == DIALECT_CHAT && facts->streams && !facts->asks_for_usage &&
           (metering->billing.is_gateway || !strv_has(STRV("OPENROUTER_API_KEY", "MISTRAL_API_KEY"),
                                                      bytes_of(metering->billing.variable)));
}

static void ask_for_usage(struct metering *metering)
{
    struct exchange *exchange = metering->exchange;
    const struct request_facts *facts = &metering->request.facts;
    struct head *request = exchange->request;
    AUTO_BUF old =
        buf_take(metering->decoder.coding == REQUEST_PLAIN ? &exchange->body : &metering->plain);
    buf_free(&exchange->body);
    buf_add(&exchange->body, bytes_first(buf_view(&old), facts->options_start));
    if (facts->options_start == facts->options_end)
        buf_add_text(&exchange->body, ",\"stream_options\":");
    buf_add_text(&exchange->body, "{\"include_usage\":true}");
    buf_add(&exchange->body, bytes_from(buf_view(&old), facts->options_end));

    request->length = buf_len(&exchange->body);
    fields_drop(&request->fields, FIELD_CONTENT_ENCODING);
    for (size_t i = 0; i < request->fields.count; i++)
        if (request->fields.items[i].kind == FIELD_ACCEPT_ENCODING)
            request->fields.items[i].value = BYTES("identity");
    metering->hides_usage = true;
}

static bool has_key_in_body(const struct verdict *verdict)
{
    return verdict->swap_count && verdict->swaps[verdict->swap_count - 1].field == SWAP_BODY;
}

static enum gate_result read_body(struct metering *metering, struct refusal *refusal)
{
    struct exchange *exchange = metering->exchange;
    struct request_facts *facts = &metering->request.facts;
    struct bytes rest = bytes_from(buf_view(&exchange->body), metering->read), piece;
    bool is_sound = true;
    while (is_sound && (rest.len || metering->decoder.owes_output)) {
        is_sound = request_decoder_step(&metering->decoder, &rest, &piece) &&
                   facts->size <= LARGEST_DECODED && !relay_is_out_of_memory();
        request_reader_feed(&metering->request, piece);
        if (metering->billing.dialect == DIALECT_CHAT && metering->decoder.coding != REQUEST_PLAIN)
            buf_add(&metering->plain, piece);
        metering->read = buf_len(&exchange->body) - rest.len;
        if (is_sound && loop_turn_is_over() && (rest.len || metering->decoder.owes_output)) {
            task_defer(&metering->task);
            return GATE_WAITS;
        }
    }

    request_reader_end(&metering->request);
    if (!is_sound || !request_decoder_is_whole(&metering->decoder))
        facts->objection = "its compressed body is damaged, or is too large";
    else if (!request_is_json(exchange->request))
        facts->objection = "its Content-Type is not application/json";
    else if (needs_asking(metering) && has_key_in_body(&exchange->verdict))
        facts->objection = "its key is in its body, and it does not ask for its usage";
    if (!metering_find_worst_case(metering, refusal))
        return GATE_REFUSES;

    if (needs_asking(metering))
        ask_for_usage(metering);
    request_decoder_free(&metering->decoder);
    buf_free(&metering->plain);
    metering->has_reservation = true;
    return GATE_ADMITS;
}

static void read_on(void *owner)
{
    struct metering *metering = owner;
    struct refusal refusal;
    enum gate_result result = read_body(metering, &refusal);
    if (result == GATE_ADMITS)
        gates_continue(metering->exchange);
    else if (result == GATE_REFUSES)
        exchange_refuse(metering->exchange, &refusal);
}

/* A token in the body was not known when the head was judged. */
static enum gate_result judge_again(struct exchange *exchange, struct refusal *refusal)
{
    metering_free(exchange);
    enum gate_result result = metering_gate(exchange, refusal);
    metering_watch_request(exchange, buf_view(&exchange->body));
    return result;
}

enum gate_result worst_case_gate(struct exchange *exchange, struct refusal *refusal)
{
    if (has_key_in_body(&exchange->verdict) && judge_again(exchange, refusal) == GATE_REFUSES)
        return GATE_REFUSES;
    struct metering *metering = exchange->metering;
    if (!metering || !metering->is_budgeted || exchange->request->upgrades)
        return GATE_ADMITS;
    metering->task = TASK(read_on, metering);
    return read_body(metering, refusal);
}

const struct cost *metering_reservation(const struct exchange *exchange)
{
    return exchange->metering && exchange->metering->has_reservation ? &exchange->metering->worst
                                                                     : NULL;
}

void metering_watch_response(struct exchange *exchange, const struct head *response)
{
    struct metering *metering = exchange->metering;
    if (!metering)
        return;
    metering->status = response->status;
    metering->hides_usage &= response->status == 200 && body_coding_of(response) == CODING_NONE;
    body_decoder_add(&exchange->response_body.decoder, &metering->observer);
    if (metering->decoder.coding != REQUEST_PLAIN && !metering->is_budgeted)
        metering->request.facts.size = exchange->record.bytes_up * USUAL_COMPRESSION;
    request_decoder_free(&metering->decoder);
    metering->has_read_enough = true;
}

bool metering_filters(const struct exchange *exchange)
{
    return exchange->metering && exchange->metering->status && exchange->metering->hides_usage;
}

struct bytes metering_filter(struct exchange *exchange, struct bytes data, bool is_last,
                             struct buf *space)
{
    if (!metering_filters(exchange))
        return data;
    usage_filter_feed(&exchange->metering->filter, data, is_last, space);
    return buf_view(space);
}

static void ignore_head(UNUSED struct side *side, UNUSED const struct head *head)
{
}

static enum flow ignore_data(UNUSED struct side *side, UNUSED struct bytes data)
{
    return FLOW_GO;
}

static void ignore_end(UNUSED struct side *side, UNUSED const struct fields *trailers)
{
}

static void ignore(UNUSED struct side *side)
{
}

/* To cut a stream stops its cost. Any other response is billed whole, read or not. */
bool metering_outlives_client(struct exchange *exchange)
{
    static const struct side_ops absent = {ignore_head, ignore_data, ignore_end, ignore, ignore};
    struct metering *metering = exchange->metering;
    struct side *client = exchange->client;
    if (!metering || !metering->is_budgeted || is_streamed(metering) || !exchange->upstream ||
        exchange->phase == PHASE_RESPONDED)
        return false;

    metering->absent_client.ops = &absent;
    exchange_move_client(client, &metering->absent_client);
    client->ops->release(client);
    exchange_resume(exchange->client);
    return true;
}

bool metering_has_lost_client(const struct exchange *exchange)
{
    return exchange->metering && exchange->metering->absent_client.ops;
}

/* One whose request is whole and sent can cost no more than it was going to. */
bool metering_is_upheld(const struct exchange *exchange, struct refusal *refusal)
{
    struct billing billing;
    if ((exchange->metering && exchange->metering->is_budgeted) ||
        (exchange->request_ended && exchange->upstream) || !has_budget(exchange, relay.policy))
        return true;
    const struct credential *credential = find_billing(exchange, relay.policy, &billing);
    return !credential || is_exempt(exchange, relay.policy) ||
           refuse(refusal, REFUSAL_OVERLOADED,
                  "A budget was set while this was under way. Try again.");
}

/* It goes into logs, and a provider may echo anything. */
static bool name_is_fit(const struct exchange *exchange, const struct model_name *model)
{
    AUTO_BUF masked = {0};
    policy_mask(exchange->policy, bytes_of(model->text), &masked);
    return *model->text && bytes_is(buf_view(&masked), model->text);
}

void metering_charge(struct metering *metering, bool is_billed, bool is_whole)
{
    struct exchange *exchange = metering->exchange;
    struct order order = order_of(metering);
    struct cost cost = {0}, *total = &metering->total;
    millis start = metering->sent ? metering->sent : exchange->started;
    if (is_billed)
        cost_of(&order, &metering->usage.report, is_whole, clock_steady() - start, &cost);
    if (is_billed && !name_is_fit(exchange, &cost.model))
        cost.model = (struct model_name){"unknown"};
    if (is_billed || metering->has_reservation)
        relay.hooks->charge(metering->has_reservation ? exchange->permit.id : 0,
                            exchange->verdict.token_entries[0], &cost);

    total->model = is_billed ? cost.model : total->model;
    total->input_tokens += cost.input_tokens;
    total->output_tokens += cost.output_tokens;
    total->amount = money_add(total->amount, cost.amount);
    total->is_estimated |= cost.is_estimated;
    total->lacks_price |= cost.lacks_price;
    metering->has_reservation = false;
    metering->sent = 0;
    usage_reader_begin(&metering->usage, metering->billing.dialect);
}

/* A gateway that gives up on the provider does not know whether that has done the work. */
static bool may_be_billed(const struct metering *metering)
{
    const struct exchange *exchange = metering->exchange;
    const struct usage_report *report = &metering->usage.report;
    unsigned status = metering->status;
    if (exchange->request->upgrades)
        return status == 101 && (metering->sent || report->has_begun);
    if (report->has_input)
        return true;
    if (!exchange->sendings || !exchange->request_ended)
        return false;
    if (!metering->is_budgeted)
        return status < 300 && *metering->request.facts.model.text;
    return status < 300 || status == 502 || status == 504 || status == 524;
}

void metering_settle(struct exchange *exchange)
{
    struct metering *metering = exchange->metering;
    struct audit_record *record = &exchange->record;
    if (!metering)
        return;
    if (!metering->is_budgeted && metering->request.facts.size < record->bytes_up)
        metering->request.facts.size = record->bytes_up;
    metering_charge(metering, may_be_billed(metering),
                    exchange->phase == PHASE_RESPONDED && !record->code && metering->status != 101);

    record->model = bytes_of(metering->total.model.text);
    record->input_tokens = metering->total.input_tokens;
    record->output_tokens = metering->total.output_tokens;
    record->cost = metering->total.amount;
    record->lacks_price = metering->total.lacks_price;
    record->is_estimated = metering->total.is_estimated;
}

/* Later, since it may hold the side that is being released. */
void metering_free(struct exchange *exchange)
{
    struct metering *metering = exchange->metering;
    if (!metering)
        return;
    task_cancel(&metering->task);
    request_decoder_free(&metering->decoder);
    request_reader_free(&metering->request);
    usage_reader_free(&metering->usage);
    usage_filter_free(&metering->filter);
    buf_free(&metering->plain);
    buf_free(&metering->messages.unread);
    buf_free(&metering->messages.frames);
    loop_free_later(metering);
    exchange->metering = NULL;
}
