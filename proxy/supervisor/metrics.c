#include "proxy/supervisor/metrics.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/table.h"
#include "proxy/supervisor/audit_writer.h"
#include "proxy/supervisor/context.h"

#define PREFIX "hermes_egress_"

enum { MOST_SERIES = 1000 };

static const millis bounds[] = {10, 50, 250, 1000, 5000, 30000, 120000, 600000};

/* No label is of a sandbox's choosing, which is why there is none for the host. */
struct series {
    struct node node;
    char *labels;
    uint64_t by_code[REFUSAL_COUNT];
    uint64_t bytes_up, bytes_down, scrubbed, milliseconds, input_tokens, output_tokens;
    money cost;
    uint64_t within[COUNT(bounds) + 1];
};

static struct {
    struct list all;
    struct table by_labels;
} metrics;

static struct series *series_for(const char *sandbox, const char *credential)
{
    AUTO_STRING *labels = string_format("sandbox=\"%s\",credential=\"%s\"", sandbox, credential);
    struct series *series = table_get(&metrics.by_labels, bytes_of(labels));
    if (series)
        return series;
    if (metrics.all.count >= MOST_SERIES && !string_is(sandbox, "(others)"))
        return series_for("(others)", "");

    series = NEW(struct series);
    series->labels = string_copy(labels);
    list_append(&metrics.all, &series->node);
    table_add(&metrics.by_labels, bytes_of(series->labels), series);
    return series;
}

void metrics_count(const struct audit_record *record, const char *sandbox)
{
    /* The name is a worker's word; and each unnamed sandbox would start a series of its own. */
    const struct credential *credential =
        config_credential(supervisor.snapshot->config, record->credential);
    struct series *series = series_for(bytes_starts(bytes_of(sandbox), "run-") ? "run-*" : sandbox,
                                       credential ? credential->name : "");
    series->by_code[record->code]++;
    series->bytes_up += record->bytes_up;
    series->bytes_down += record->bytes_down;
    series->scrubbed += record->scrubbed;
    series->input_tokens += record->input_tokens;
    series->output_tokens += record->output_tokens;
    series->cost = money_add(series->cost, record->cost);
    if (refusal_is_denial(record->code))
        return;
    series->milliseconds += (uint64_t)record->duration;
    for (size_t i = 0; i <= COUNT(bounds); i++)
        series->within[i] += i == COUNT(bounds) || record->duration <= bounds[i];
}

static void introduce(const char *name, const char *type, const char *help, struct buf *out)
{
    buf_printf(out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name, type);
}

static void print_requests(struct buf *out)
{
    introduce("requests_total", "counter", "Exchanges that have ended.", out);
    LIST_EACH (struct series, series, &metrics.all, node)
        for (enum refusal_code code = 0; code < REFUSAL_COUNT; code++)
            if (series->by_code[code] || code == REFUSAL_NONE)
                buf_printf(out,
                           PREFIX "requests_total{%s,decision=\"%s\",code=\"%.*s\"} %" PRIu64 "\n",
                           series->labels, refusal_is_denial(code) ? "deny" : "allow",
                           BYTES_ARG(bytes_of(refusal_name(code))), series->by_code[code]);
}

static void print_counter(const char *name, size_t offset, const char *help, struct buf *out)
{
    introduce(name, "counter", help, out);
    LIST_EACH (struct series, series, &metrics.all, node)
        buf_printf(out, PREFIX "%s{%s} %" PRIu64 "\n", name, series->labels,
                   *(const uint64_t *)(const void *)((const char *)series + offset));
}

static void print_durations(struct buf *out)
{
    static const char name[] = "request_duration_seconds";
    introduce(name, "histogram", "From a request's head to its response's end, if allowed.", out);
    LIST_EACH (struct series, series, &metrics.all, node) {
        const char *labels = series->labels;
        uint64_t count = series->within[COUNT(bounds)];
        for (size_t i = 0; i < COUNT(bounds); i++)
            buf_printf(out, PREFIX "%s_bucket{%s,le=\"%g\"} %" PRIu64 "\n", name, labels,
                       (double)bounds[i] / 1000, series->within[i]);
        buf_printf(out, PREFIX "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, labels, count);
        buf_printf(out, PREFIX "%s_sum{%s} %.3f\n", name, labels,
                   (double)series->milliseconds / 1000);
        buf_printf(out, PREFIX "%s_count{%s} %" PRIu64 "\n", name, labels, count);
    }
}

static void print_spend(struct buf *out)
{
    print_counter("input_tokens_total", offsetof(struct series, input_tokens),
                  "That models read, cached ones too.", out);
    print_counter("output_tokens_total", offsetof(struct series, output_tokens),
                  "That models wrote.", out);
    introduce("usd_total", "counter", "What requests to models have cost.", out);
    LIST_EACH (struct series, series, &metrics.all, node)
        buf_printf(out, PREFIX "usd_total{%s} %s\n", series->labels,
                   money_exact(series->cost).text);
}

static void print_daemon(size_t sandboxes, struct buf *out)
{
    const struct keyring *keyring = &supervisor.snapshot->keyring;
    introduce("key_ready", "gauge", "Whether a credential has a key, fresh from its source.", out);
    for (size_t i = 0; i < keyring->count; i++)
        buf_printf(out, PREFIX "key_ready{credential=\"%s\"} %d\n",
                   supervisor.snapshot->config->credentials.items[i].name,
                   keyring->keys[i].secret && !keyring->keys[i].trouble);

    introduce("sandboxes", "gauge", "Sandboxes that are being served.", out);
    buf_printf(out, PREFIX "sandboxes %zu\n", sandboxes);
    introduce("audit_lost_total", "counter", "Audit records that could not be written.", out);
    buf_printf(out, PREFIX "audit_lost_total %" PRIu64 "\n", audit_log_lost());
    introduce("build_info", "gauge", "The release.", out);
    buf_add_text(out, PREFIX "build_info{version=\"" VERSION "\"} 1\n");
}

void metrics_print(size_t sandboxes, struct buf *out)
{
    print_requests(out);
    print_counter("up_bytes_total", offsetof(struct series, bytes_up), "Of request bodies.", out);
    print_counter("down_bytes_total", offsetof(struct series, bytes_down), "Of response bodies.",
                  out);
    print_counter("scrubbed_total", offsetof(struct series, scrubbed), "Responses that held a key.",
                  out);
    print_durations(out);
    print_spend(out);
    print_daemon(sandboxes, out);
}

void metrics_end(void)
{
    table_free(&metrics.by_labels);
    LIST_EACH (struct series, series, &metrics.all, node) {
        list_remove(&series->node);
        free(series->labels);
        free(series);
    }
}
