#include "proxy/meter/cost.h"

enum {
    HIDDEN_INPUT = 2000, /* a provider's own text around the messages and the tools */
    TOKENS_OF_AN_IMAGE = 6000,
    TOKENS_OF_A_TOOL_RESULT = 20000,
    BYTES_OF_A_TOKEN = 4, /* as a rule; at worst it is one */

    /* A model may reason unseen for as long as its stream is open, and for a moment after. */
    HIDDEN_OUTPUT = 1000,
    HIDDEN_OUTPUT_A_SECOND = 300,
    MOST_COPIES = 1 << 16,
};

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static bool find_price(const struct order *order, const char *model, struct price *out)
{
    const struct billing *billing = order->billing;
    return price_find(&(struct seller){order->config, billing->variable, billing->is_gateway},
                      model, out);
}

static const struct model_name *model_asked_for(const struct order *order)
{
    return *order->billing->model.text ? &order->billing->model : &order->facts->model;
}

static bool is_sold_by(const struct order *order, const char *variable)
{
    return string_is(order->billing->variable, variable);
}

/* Before a server tool adds to it. */
static uint64_t most_first_input(const struct order *order, const struct price *price)
{
    const struct request_facts *facts = order->facts;
    uint64_t sent = facts->size + facts->media * TOKENS_OF_AN_IMAGE + HIDDEN_INPUT;
    if (order->billing->dialect == DIALECT_EMBEDDINGS)
        return sent;
    if (facts->holds_context || (*facts->previous.text && !order->earlier_context))
        return price->context;
    return lesser(sent + order->earlier_context, price->context);
}

static uint64_t most_input(const struct order *order, const struct price *price)
{
    return order->facts->searches ? price->context : most_first_input(order, price);
}

static uint64_t copies_of(const struct request_facts *facts)
{
    return facts->copies ? lesser(facts->copies, MOST_COPIES) : 1;
}

/* Not every provider knows the cap's newer name, and xAI's leaves out reasoning. */
static uint64_t most_output(const struct order *order, const struct price *price)
{
    const struct request_facts *facts = order->facts;
    bool knows_new_cap = !order->billing->variable || is_sold_by(order, "OPENAI_API_KEY") ||
                         is_sold_by(order, "AZURE_OPENAI_API_KEY") ||
                         is_sold_by(order, "OPENROUTER_API_KEY");
    uint64_t cap = facts->cap > facts->new_cap ? facts->cap : facts->new_cap;
    if (order->billing->dialect == DIALECT_EMBEDDINGS)
        return 0;
    if (!cap || (!facts->cap && !knows_new_cap) || is_sold_by(order, "XAI_API_KEY"))
        cap = price->most_output;
    return lesser(cap, price->context) * copies_of(facts);
}

static bool add_worst_case(const struct order *order, const char *model, bool is_capped,
                           struct cost *out, struct refusal *refusal)
{
    const struct request_facts *facts = order->facts;
    struct price price;
    if (!*model)
        return refuse(refusal, REFUSAL_CANNOT_METER,
                      "A budget applies, and this request names no model.");
    if (!find_price(order, model, &price) || !price_knows_tier(&price, facts->tier))
        return refuse(refusal, REFUSAL_CANNOT_METER,
                      "A budget applies, and the price of this model%s is not known. Add it to "
                      "egress.yaml, as `prices: {MODEL: {input: 3, output: 15}}` in dollars for a "
                      "million tokens, and run: hermes-egress reload",
                      *facts->tier ? " in this tier" : "");

    uint64_t counts[UNIT_COUNT] = {
        [UNIT_INPUT] = is_capped ? most_input(order, &price) : price.context,
        [UNIT_OUTPUT] =
            is_capped ? most_output(order, &price) : price.most_output * copies_of(facts),
        [UNIT_WEB_SEARCH] = facts->searches,
        [UNIT_REQUEST] = 1,
    };
    out->input_tokens += counts[UNIT_INPUT];
    out->output_tokens += counts[UNIT_OUTPUT];
    out->amount =
        money_add(out->amount, price_worst_case(&price, counts, facts->tier, order->time));
    return true;
}

/* OpenRouter may choose a dearer provider than the table's, and a region can add a tenth. */
bool cost_at_worst(const struct order *order, struct cost *out, struct refusal *refusal)
{
    const struct request_facts *facts = order->facts;
    *out = (struct cost){*model_asked_for(order), .is_estimated = true};
    if (!add_worst_case(order, out->model.text, true, out, refusal))
        return false;
    for (size_t i = 0; i < facts->other_count; i++)
        if (!add_worst_case(order, facts->others[i].text, false, out, refusal))
            return false;
    out->amount =
        money_add(out->amount, is_sold_by(order, "OPENROUTER_API_KEY")       ? out->amount
                               : order->billing->dialect == DIALECT_MESSAGES ? out->amount / 10
                                                                             : 0);
    return true;
}

/* The response names the model that answered, but the user's price is for the name that they know.
 */
static bool choose_price(const struct order *order, const struct model_name *answered,
                         struct cost *cost, struct price *out)
{
    const struct model_name *asked = model_asked_for(order);
    struct price other;
    bool is_priced = find_price(order, answered->text, out);
    cost->model = *answered->text ? *answered : *asked;
    if (out->configured || !find_price(order, asked->text, &other) ||
        (is_priced && !other.configured))
        return is_priced;
    *out = other;
    return true;
}

/* After each call of a server tool, the model reads its input again, with all results so far. */
static uint64_t input_with_tools(uint64_t first, uint64_t calls, const struct price *price)
{
    calls = lesser(calls, price->context);
    return first + lesser(calls * first + calls * (calls + 1) / 2 * TOKENS_OF_A_TOOL_RESULT,
                          price->context);
}

/* A provider goes on with a response that is not streamed, and runs ahead of a stream that the
 * client holds back. Unless we have seen its end, either may have reached its limits. */
static void estimate_counts(const struct order *order, const struct usage_report *report,
                            bool is_whole, const struct price *price, millis duration,
                            uint64_t counts[UNIT_COUNT])
{
    const struct request_facts *facts = order->facts;
    uint64_t hidden = HIDDEN_OUTPUT + (uint64_t)duration * HIDDEN_OUTPUT_A_SECOND / 1000;
    bool is_unseen = !order->is_followed && !is_whole;
    uint64_t so_far = is_unseen ? UINT64_MAX : report->generated + hidden * copies_of(facts);
    uint64_t output = order->is_budgeted ? lesser(so_far, most_output(order, price))
                                         : report->generated / BYTES_OF_A_TOKEN;
    bool shows_tool_calls = order->billing->dialect == DIALECT_RESPONSES && order->is_followed;
    if (!report->has_input || !counts[UNIT_INPUT])
        counts[UNIT_INPUT] = !order->is_budgeted ? facts->size / BYTES_OF_A_TOKEN
                             : shows_tool_calls  ? most_first_input(order, price)
                                                 : most_input(order, price);
    counts[UNIT_OUTPUT] = output > counts[UNIT_OUTPUT] ? output : counts[UNIT_OUTPUT];
    if (!order->is_budgeted)
        return;
    counts[UNIT_INPUT] = is_unseen && facts->searches
                             ? price->context
                             : input_with_tools(counts[UNIT_INPUT], report->tool_calls, price);
    counts[UNIT_WEB_SEARCH] += report->tool_calls ? report->tool_calls : facts->searches > 0;
}

static void add_extras(const struct order *order, const struct usage_report *report,
                       const struct price *main, struct cost *cost)
{
    for (size_t i = 0; i < report->extra_count; i++) {
        uint64_t counts[UNIT_COUNT];
        struct price own;
        bool has_own = find_price(order, report->extras[i].model.text, &own);
        usage_count_units(order->billing->dialect, &report->extras[i], counts);
        cost->input_tokens += counts[UNIT_INPUT];
        cost->output_tokens += counts[UNIT_OUTPUT];
        cost->amount =
            money_add(cost->amount, price_cost(has_own ? &own : main, counts, "", order->time));
    }
}

void cost_of(const struct order *order, const struct usage_report *report, bool is_whole,
             millis duration, struct cost *out)
{
    const char *tier = *report->tier ? report->tier : order->facts->tier;
    uint64_t counts[UNIT_COUNT];
    struct price price;
    bool has_totals = report->is_final || (is_whole && report->has_input && !report->has_failed);
    *out = (struct cost){.is_estimated = !has_totals};
    out->lacks_price = !choose_price(order, &report->main.model, out, &price);
    usage_count_units(order->billing->dialect, &report->main, counts);
    if (out->is_estimated)
        estimate_counts(order, report, is_whole, &price, duration, counts);

    out->input_tokens = counts[UNIT_INPUT];
    out->output_tokens = counts[UNIT_OUTPUT];
    out->amount = price_cost(&price, counts, tier, order->time);
    add_extras(order, report, &price, out);
    if (report->is_regional)
        out->amount = money_add(out->amount, out->amount / 10);

    if (report->has_cost && !out->is_estimated) {
        out->amount = money_add(report->cost, report->is_own_key ? report->providers_cost : 0);
        out->lacks_price = false;
    } else if (out->lacks_price) {
        out->amount = 0;
    } else if (!price_knows_tier(&price, tier)) {
        out->amount = money_add(out->amount, out->amount);
        out->is_estimated = true;
    }
}
