/* The settings of budgets, prices and the ledger. */
#include "config/schema.h"
#include "config/values.h"

enum { PORT_REDIS = 6379 };

bool read_api(struct reader *reader, const struct yaml *node, void *target)
{
    static const char *const names[] = {
        [API_OPENAI] = "openai", [API_ANTHROPIC] = "anthropic", [API_GEMINI] = "gemini"};
    for (enum api api = API_OPENAI; api < COUNT(names); api++)
        if (string_is(node->text, names[api])) {
            *(enum api *)target = api;
            return true;
        }
    return schema_fail(reader, node, "write openai, anthropic or gemini");
}

bool read_dollars(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_expect_text(reader, node) &&
           (value_dollars(node->text, target, reader->error) || schema_locate(reader, node));
}

bool read_periodic_budget(struct reader *reader, const struct yaml *node, void *target)
{
    struct periodic_budget *budget = target;
    struct bytes period = bytes_of(node->text), amount = bytes_trim(bytes_cut(&period, '/'));
    bytes_skip(&amount, "$");
    budget->period = bytes_is(bytes_trim(period), "day")     ? BUDGET_DAILY
                     : bytes_is(bytes_trim(period), "month") ? BUDGET_MONTHLY
                                                             : BUDGET_NONE;
    return (budget->period && money_parse(amount, &budget->amount)) ||
           schema_fail(reader, node,
                       "write US dollars for a day or a month, like 20/day or 300/month");
}

bool read_prices(struct reader *reader, const struct yaml *node, void *target)
{
    static const struct setting settings[] = {
        {"input", read_dollars, offsetof(struct model_price, input)},
        {"output", read_dollars, offsetof(struct model_price, output)},
        {"cached_input", read_dollars, offsetof(struct model_price, cached_input)},
        {"cache_write", read_dollars, offsetof(struct model_price, cache_write)},
        {0},
    };
    struct config *config = target;
    if (!schema_expect_map(reader, node, "acme-large"))
        return false;

    config->prices.items = ARENA_NEW(&config->arena, struct model_price, node->count);
    YAML_EACH (value, node) {
        struct model_price *price = &config->prices.items[config->prices.count++];
        price->model = value->key->text;
        if (value->kind == YAML_MAP && !schema_map(reader, value, settings, price))
            return false;
        if (!price->input || !price->output)
            return schema_fail(
                reader, value,
                "write the dollars for a million tokens, like {input: 3, output: 15}");
    }
    return true;
}

static bool read_ledger_url(struct reader *reader, const struct yaml *node, void *target)
{
    struct ledger_settings *ledger = target;
    struct arena *arena = &reader->config->arena;
    struct bytes rest = bytes_of(node->text);
    if (string_is(node->text, "sqlite"))
        return true;

    ledger->secure = bytes_skip(&rest, "rediss://");
    bool has_scheme = ledger->secure || bytes_skip(&rest, "redis://");
    struct bytes user = bytes_has(rest, "@") ? bytes_cut(&rest, '@') : NO_BYTES;
    if (bytes_has(user, ":"))
        return schema_fail(reader, node,
                           "a password is never written here; write {url: redis://HOST, password: "
                           "{env: REDIS_PASSWORD}}");
    if (!has_scheme || !host_parse(bytes_cut(&rest, '/'), &ledger->host) ||
        !bytes_all(rest, is_digit))
        return schema_fail(reader, node,
                           "write sqlite, or a URL like redis://ledger.acme.test:6379");

    ledger->url = node->text;
    ledger->host.port = ledger->host.port ? ledger->host.port : PORT_REDIS;
    ledger->user = user.len ? arena_copy(arena, user) : NULL;
    ledger->database = rest.len ? arena_copy(arena, rest) : NULL;
    return true;
}

bool read_ledger(struct reader *reader, const struct yaml *node, void *target)
{
    static const struct setting settings[] = {
        {"url", read_ledger_url, 0},
        {"password", read_source, offsetof(struct ledger_settings, password)},
        {0},
    };
    const struct ledger_settings *ledger = target;
    if (node->kind != YAML_MAP)
        return read_ledger_url(reader, node, target);
    return schema_map(reader, node, settings, target) &&
           (ledger->url || schema_fail(reader, node, "add `url: redis://HOST`"));
}
