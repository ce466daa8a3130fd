/* The meter's readers of JSON and events: any split gives the same facts and the same usage, the
 * filter only takes bytes away, and no count makes a cost negative. */
#include <inttypes.h>

#include "fuzz.h"
#include "proxy/meter/cost.h"
#include "proxy/meter/usage_filter.h"

static struct order order_for(const struct billing *billing, const struct request_facts *facts)
{
    static const struct config config;
    return (struct order){&config, billing, facts, prices_date(), .is_budgeted = true};
}

static void add_cost(const struct cost *cost, struct buf *account)
{
    require(cost->amount >= 0 && cost->amount <= MOST_MONEY);
    buf_printf(account, "%s %" PRIu64 " %" PRIu64 " %" PRId64 " %d", cost->model.text,
               cost->input_tokens, cost->output_tokens, cost->amount, cost->is_estimated);
}

static void read_request(struct feed *feed, unsigned dialect, struct buf *account)
{
    struct billing billing = {.dialect = dialect, .is_gateway = true};
    struct request_reader reader = {0};
    struct refusal refusal;
    struct cost worst;
    request_reader_begin(&reader, dialect);
    for (struct bytes in = NO_BYTES; feed_more(feed, &in);)
        request_reader_feed(&reader, bytes_take(&in, in.len));
    request_reader_end(&reader);

    const struct request_facts *facts = &reader.facts;
    struct order order = order_for(&billing, facts);
    if (!facts->objection && cost_at_worst(&order, &worst, &refusal)) {
        require(facts->options_start <= facts->options_end && facts->options_end < facts->size);
        buf_printf(account, "%zu %zu ", facts->options_start, facts->options_end);
        add_cost(&worst, account);
    }
    request_reader_free(&reader);
}

static void read_response(struct feed *feed, unsigned dialect, struct buf *account)
{
    struct billing billing = {.dialect = dialect, .is_gateway = true};
    struct request_facts facts = {0};
    struct order order = order_for(&billing, &facts);
    struct usage_reader reader = {0};
    struct cost cost;
    usage_reader_begin(&reader, dialect);
    for (struct bytes in = NO_BYTES; feed_more(feed, &in);)
        usage_reader_feed(&reader, bytes_take(&in, in.len));
    cost_of(&order, &reader.report, true, 0, &cost);
    add_cost(&cost, account);
    usage_reader_free(&reader);
}

static void filter_events(struct feed *feed, UNUSED unsigned options, struct buf *account)
{
    struct usage_filter filter = {0};
    struct bytes input = feed->rest;
    for (struct bytes in = NO_BYTES; feed_more(feed, &in);)
        usage_filter_feed(&filter, bytes_take(&in, in.len), false, account);
    usage_filter_feed(&filter, NO_BYTES, true, account);
    require(bytes_has(input, "_tokens") ? buf_len(account) <= input.len
                                        : bytes_equal(buf_view(account), input));
    usage_filter_free(&filter);
}

void fuzz(struct bytes input)
{
    AUTO_BUF facts = {0};
    AUTO_BUF usage = {0};
    AUTO_BUF filtered = {0};
    unsigned dialect = take_options(&input) % (DIALECT_GEMINI + 1);
    read_in_every_split(input, dialect, read_request, &facts);
    read_in_every_split(input, dialect, read_response, &usage);
    read_in_every_split(input, 0, filter_events, &filtered);
}
