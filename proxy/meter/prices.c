#include "proxy/meter/prices.h"

#include <stdio.h>

#define USUAL_CONTEXT 1000000
#define SEARCH_PRICE  DOLLARS(10) /* for a thousand, where the table has none */
#define UNSET         (-1)

enum { CACHE_SIZE = 16, PER_MILLION = 1000000, PER_THOUSAND = 1000 };

EMBED(price_table, "proxy/meter/prices.txt");

static const struct {
    const char *name;
    enum unit part_of; /* which includes it, and whose price it has if it has none; or itself */
    uint64_t per;
} units[UNIT_COUNT] = {
    [UNIT_INPUT] = {"input", UNIT_INPUT, PER_MILLION},
    [UNIT_CACHED] = {"cached", UNIT_INPUT, PER_MILLION},
    [UNIT_WRITE] = {"write", UNIT_INPUT, PER_MILLION},
    [UNIT_LONG_WRITE] = {"long_write", UNIT_WRITE, PER_MILLION},
    [UNIT_AUDIO_IN] = {"audio_in", UNIT_INPUT, PER_MILLION},
    [UNIT_OUTPUT] = {"output", UNIT_OUTPUT, PER_MILLION},
    [UNIT_AUDIO_OUT] = {"audio_out", UNIT_OUTPUT, PER_MILLION},
    [UNIT_WEB_SEARCH] = {"web_search", UNIT_WEB_SEARCH, PER_THOUSAND},
    [UNIT_FILE_SEARCH] = {"file_search", UNIT_FILE_SEARCH, PER_THOUSAND},
    [UNIT_REQUEST] = {"request", UNIT_REQUEST, PER_THOUSAND},
};

static bool is_model_byte(int c)
{
    return is_alnum(c) || is_one_of(c, "-._/:@~+=[]");
}

bool model_name_read(struct bytes text, struct model_name *out)
{
    return text.len && bytes_all(text, is_model_byte) &&
           bytes_to_string(text, out->text, sizeof out->text);
}

/* With one place to go back to, the time is at worst the product of the lengths. */
static bool pattern_matches(struct bytes pattern, const char *name)
{
    const char *covered = NULL;
    size_t at = 0, star = 0;
    while (*name) {
        int wanted = bytes_peek(pattern, at);
        if (wanted == '*') {
            star = ++at;
            covered = name;
        } else if (wanted == '#' ? is_digit(*name) : wanted == to_lower(*name)) {
            at++;
            name++;
        } else if (covered) {
            at = star;
            name = ++covered;
        } else {
            return false;
        }
    }
    return at + (bytes_peek(pattern, at) == '*') == pattern.len;
}

static uint64_t number_in(struct bytes text)
{
    uint64_t number;
    return bytes_to_number(text, 10, UINT32_MAX, &number) ? number : 0;
}

/* What follows the provider's line, to the table's end; or nothing. */
static struct bytes find_section(const char *variable, uint64_t *most_output)
{
    for (const char *line = price_table; (line = strstr(line + 1, "\nprovider "));) {
        struct bytes words = bytes_at(line + 1, strcspn(line + 1, "\n"));
        const char *models = words.ptr + words.len + 1;
        bool is_found = false;
        *most_output = 0;
        while (words.len) {
            struct bytes word = bytes_cut(&words, ' ');
            is_found |= bytes_is(word, variable);
            if (bytes_skip(&word, "most_output="))
                *most_output = number_in(word);
        }
        if (is_found)
            return bytes_of(models);
    }
    return NO_BYTES;
}

static struct bytes take_rows(struct bytes *table)
{
    struct bytes start = *table;
    while (bytes_starts(*table, " "))
        bytes_cut(table, '\n');
    return bytes_first(start, start.len - table->len);
}

static bool search_table(const char *variable, const char *model, struct price *out)
{
    for (struct bytes table = find_section(variable, &out->most_output);
         bytes_skip(&table, "model ");) {
        struct bytes patterns = bytes_cut(&table, '\n');
        out->context = number_in(bytes_cut(&patterns, ' '));
        out->rows = take_rows(&table);
        while (patterns.len)
            if (pattern_matches(bytes_cut(&patterns, ' '), model))
                return out->rows.len;
    }
    return false;
}

/* An agent asks for the same few models all day. */
static bool find_in_table(const char *variable, const char *model, struct price *out)
{
    static struct found {
        const char *variable;
        struct price price;
        struct model_name model;
        bool is_priced;
    } cache[CACHE_SIZE];
    static size_t next;

    struct found *found = cache;
    while (found < cache + CACHE_SIZE &&
           !(found->variable == variable && string_is(found->model.text, model)))
        found++;
    if (found == cache + CACHE_SIZE) {
        found = &cache[next++ % CACHE_SIZE];
        *found = (struct found){.variable = variable};
        snprintf(found->model.text, sizeof found->model.text, "%s", model);
        found->is_priced = search_table(variable, model, &found->price);
    }
    *out = found->is_priced ? found->price : (struct price){0};
    return found->is_priced;
}

bool price_find(const struct seller *seller, const char *model, struct price *out)
{
    static const char *const vendors[] = {"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"};
    *out = (struct price){0};
    bool is_found = *model && seller->variable && find_in_table(seller->variable, model, out);
    for (size_t i = 0; *model && seller->is_gateway && !is_found && i < COUNT(vendors); i++)
        is_found = find_in_table(vendors[i], model, out);
    for (size_t i = 0; i < seller->config->prices.count; i++)
        if (bytes_is_nocase(bytes_of(model), seller->config->prices.items[i].model))
            out->configured = &seller->config->prices.items[i];

    out->context = out->context ? out->context : USUAL_CONTEXT;
    if (!out->most_output || out->most_output > out->context)
        out->most_output = out->context;
    return is_found || out->configured;
}

static bool is_usual_tier(const char *tier)
{
    return strv_has(
        STRV("", "auto", "default", "standard", "standard_only", "on_demand", "unspecified"),
        bytes_of(tier));
}

bool price_knows_tier(const struct price *price, const char *tier)
{
    char word[sizeof " tier= " + LONGEST_TIER];
    snprintf(word, sizeof word, " tier=%s ", tier);
    return price->configured || is_usual_tier(tier) || string_is(tier, "flex") ||
           bytes_has(price->rows, word);
}

struct conditions {
    uint64_t input;
    const char *tier;
    millis time;
};

static millis day_in(struct bytes text)
{
    char moment[sizeof "2000-01-01T00:00:00Z"];
    millis time;
    snprintf(moment, sizeof moment, "%.10sT00:00:00Z", text.ptr);
    return clock_parse(bytes_of(moment), &time) ? time : 0;
}

static millis take_time_of_day(struct bytes *text)
{
    millis hours = HOURS(number_in(bytes_cut(text, ':')));
    return hours + MINUTES(number_in(bytes_cut(text, '-')));
}

static bool holds(struct bytes name, struct bytes value, const struct conditions *now)
{
    if (bytes_is(name, "above"))
        return now->input > number_in(value);
    if (bytes_is(name, "tier"))
        return bytes_is(value, now->tier);
    if (bytes_is(name, "from"))
        return now->time >= day_in(value);
    if (!bytes_is(name, "hours"))
        return true;

    millis start = take_time_of_day(&value), end = take_time_of_day(&value),
           time = now->time % DAYS(1);
    return start < end ? start <= time && time < end : start <= time || time < end;
}

static struct bytes choose_row(struct bytes rows, const struct conditions *now)
{
    struct bytes chosen = NO_BYTES;
    while (rows.len) {
        struct bytes row = bytes_cut(&rows, '\n'), words = row;
        bool applies = true;
        while (words.len && applies) {
            struct bytes value = bytes_cut(&words, ' '), name = bytes_cut(&value, '=');
            applies = holds(name, value, now);
        }
        chosen = applies ? row : chosen;
    }
    return chosen;
}

static void read_rates(const struct price *price, const struct conditions *now,
                       money rates[UNIT_COUNT])
{
    const struct model_price *own = price->configured;
    for (size_t i = 0; i < UNIT_COUNT; i++)
        rates[i] = UNSET;
    for (struct bytes words = own ? NO_BYTES : choose_row(price->rows, now); words.len;) {
        struct bytes value = bytes_cut(&words, ' '), name = bytes_cut(&value, '=');
        for (size_t i = 0; i < UNIT_COUNT; i++)
            if (bytes_is(name, units[i].name) && !money_parse(value, &rates[i]))
                rates[i] = UNSET;
    }
    if (own) {
        rates[UNIT_INPUT] = money_of(own->input);
        rates[UNIT_CACHED] = money_of(own->cached_input);
        rates[UNIT_WRITE] = money_of(own->cache_write);
        rates[UNIT_OUTPUT] = money_of(own->output);
    }
    for (size_t i = 0; i < UNIT_COUNT; i++)
        if (rates[i] == UNSET)
            rates[i] = units[i].part_of != i                           ? rates[units[i].part_of]
                       : i == UNIT_WEB_SEARCH || i == UNIT_FILE_SEARCH ? SEARCH_PRICE
                                                                       : 0;
}

/* Rounded up. */
static money multiply(uint64_t count, money rate, uint64_t per)
{
    uint64_t whole, part = ((uint64_t)rate % per * count + per - 1) / per;
    return __builtin_mul_overflow((uint64_t)rate / per, count, &whole) ||
                   whole > (uint64_t)MOST_MONEY
               ? MOST_MONEY
               : money_add((money)whole, (money)part);
}

money price_cost(const struct price *price, const uint64_t counts[UNIT_COUNT], const char *tier,
                 millis time)
{
    money rates[UNIT_COUNT], sum = 0;
    uint64_t own[UNIT_COUNT];
    read_rates(price, &(struct conditions){counts[UNIT_INPUT], tier, time}, rates);
    memcpy(own, counts, sizeof own);
    for (size_t i = 0; i < UNIT_COUNT; i++) {
        uint64_t *whole = &own[units[i].part_of];
        if (units[i].part_of != i)
            *whole -= counts[i] < *whole ? counts[i] : *whole;
    }
    for (size_t i = 0; i < UNIT_COUNT; i++)
        sum = money_add(sum, multiply(own[i], rates[i], units[i].per));
    return sum;
}

static bool is_tokens(enum unit unit)
{
    return units[unit].per == PER_MILLION;
}

/* The price may change while a request waits or runs, so each time of day is tried. */
money price_worst_case(const struct price *price, const uint64_t counts[UNIT_COUNT],
                       const char *tier, millis time)
{
    money highest[UNIT_COUNT] = {0}, sum = 0;
    millis last = bytes_has(price->rows, "hours=") ? time + DAYS(1) : time;
    for (; time <= last; time += HOURS(1)) {
        money rates[UNIT_COUNT];
        read_rates(
            price,
            &(struct conditions){counts[UNIT_INPUT], string_is(tier, "flex") ? "" : tier, time},
            rates);
        for (enum unit i = 0; i < UNIT_COUNT; i++) {
            money *most = &highest[!is_tokens(i) ? i : i < UNIT_OUTPUT ? UNIT_INPUT : UNIT_OUTPUT];
            *most = rates[i] > *most ? rates[i] : *most;
        }
    }
    for (size_t i = 0; i < UNIT_COUNT; i++)
        sum = money_add(sum, multiply(counts[i], highest[i], units[i].per));
    return sum;
}

millis prices_date(void)
{
    return day_in(bytes_of(strstr(price_table, "\ndate ") + strlen("\ndate ")));
}
