/* `spend`: the ledger's rows, summed up. */
#include "cli/common/spend.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/table.h"
#include "cli/audit/filter.h"
#include "cli/commands/commands.h"
#include "cli/output/display.h"
#include "cli/output/terminal.h"

enum { BAR = 24, NARROWEST_NAME = 10, WIDEST_NAME = 40, MOST_ROWS = 31 };
enum column { SANDBOX, CREDENTIAL, MODEL, DAY, COLUMN_COUNT };

static const char *const key_names[COLUMN_COUNT + 1] = {"sandbox", "credential", "model", "day"};
static const char *const headings[COLUMN_COUNT] = {"SANDBOX", "CREDENTIAL", "MODEL", "DAY"};

struct sum {
    char *name; /* the values of its keys, with a space after each */
    struct ledger_entry figures;
};

struct sums {
    unsigned keys; /* a bit for each */
    struct sum **items;
    size_t count;
    struct table by_name;
};

struct report {
    struct sums tables[COLUMN_COUNT];
    size_t table_count;
    money total;
};

static void add_to(struct sums *sums, const struct ledger_entry *row)
{
    AUTO_BUF time = {0};
    AUTO_BUF name = {0};
    clock_format(row->time, &time);
    const struct bytes values[COLUMN_COUNT] = {bytes_of(row->holder), bytes_of(row->credential),
                                               bytes_of(row->model.text),
                                               bytes_first(buf_view(&time), strlen("2000-01-01"))};
    for (enum column key = 0; key < COLUMN_COUNT; key++)
        if (sums->keys >> key & 1)
            buf_printf(&name, "%.*s ", BYTES_ARG(values[key]));

    struct sum *sum = table_get(&sums->by_name, buf_view(&name));
    if (!sum) {
        sum = NEW(struct sum);
        sum->name = string_copy(buf_string(&name));
        table_add(&sums->by_name, bytes_of(sum->name), sum);
        sums->items = reallocate(sums->items, sums->count + 1, sizeof(struct sum *));
        sums->items[sums->count++] = sum;
    }
    sum->figures.requests += row->requests;
    sum->figures.input_tokens += row->input_tokens;
    sum->figures.output_tokens += row->output_tokens;
    sum->figures.cost += row->cost;
    sum->figures.is_estimated |= row->is_estimated;
}

static void visit(void *owner, const struct ledger_entry *row)
{
    struct report *report = owner;
    report->total += row->cost;
    for (size_t i = 0; i < report->table_count; i++)
        add_to(&report->tables[i], row);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct sum *const *)a)->name, (*(struct sum *const *)b)->name);
}

static int dearest_first(const void *a, const void *b)
{
    money first = (*(struct sum *const *)a)->figures.cost,
          second = (*(struct sum *const *)b)->figures.cost;
    return first == second ? by_name(a, b) : first < second ? 1 : -1;
}

static void describe_rows(const struct sums *sums, cJSON *rows)
{
    for (size_t i = 0; i < sums->count; i++) {
        const struct ledger_entry *figures = &sums->items[i]->figures;
        struct bytes rest = bytes_of(sums->items[i]->name);
        cJSON *row = json_append_object(rows);
        for (enum column key = 0; key < COLUMN_COUNT; key++) {
            AUTO_STRING *value = sums->keys >> key & 1 ? bytes_copy(bytes_cut(&rest, ' ')) : NULL;
            json_add_text(row, key_names[key], value);
        }
        json_add_number(row, "requests", (int64_t)figures->requests);
        json_add_number(row, "input_tokens", (int64_t)figures->input_tokens);
        json_add_number(row, "output_tokens", (int64_t)figures->output_tokens);
        json_add_money(row, "usd", figures->cost);
        json_add_flag(row, "estimated", figures->is_estimated);
    }
}

static void print_row(const struct sum *sum, size_t width, money dearest)
{
    const struct ledger_entry *figures = &sum->figures;
    int bar = dearest ? (int)((figures->cost * BAR + dearest - 1) / dearest) : 0;
    print_column(bytes_trim(bytes_of(sum->name)), width, display_window().columns);
    printf(" %9s%c %6s %6s %6s  %s%.*s%s\n", money_shown(figures->cost).text,
           figures->is_estimated ? '~' : ' ', figure_of_count(figures->requests).text,
           figure_of_count(figures->input_tokens).text,
           figure_of_count(figures->output_tokens).text, colour(GREEN), bar,
           "########################", colour(PLAIN));
}

static void print_table(const struct sums *sums, size_t most_rows)
{
    size_t width = NARROWEST_NAME, shown = size_min(sums->count, most_rows);
    bool is_days = sums->keys == 1 << DAY;
    struct sum *const *items = sums->items + (is_days ? sums->count - shown : 0);
    money dearest = 0;
    for (size_t i = 0; i < shown; i++) {
        width = size_max(width, size_min(strlen(items[i]->name), WIDEST_NAME));
        dearest = items[i]->figures.cost > dearest ? items[i]->figures.cost : dearest;
    }
    printf("\n%s%-*s %9s  %6s %6s %6s%s\n", colour(BOLD), (int)width,
           headings[__builtin_ctz(sums->keys)], "USD", "CALLS", "IN", "OUT", colour(PLAIN));
    for (size_t i = 0; i < shown; i++)
        print_row(items[i], width, dearest);
    if (shown < sums->count)
        printf("and %zu more, which --by %s lists\n", sums->count - shown,
               key_names[__builtin_ctz(sums->keys)]);
}

static void print_report(const struct report *report, millis since)
{
    AUTO_BUF time = {0};
    bool has_estimates = false;
    clock_format(since, &time);
    printf("%s since %.10s %.5s UTC\n", money_shown(report->total).text, buf_string(&time),
           buf_string(&time) + 11);
    for (size_t i = 0; i < report->table_count && report->tables[i].count; i++)
        print_table(&report->tables[i], report->table_count == 1 ? SIZE_MAX : MOST_ROWS);
    for (size_t i = 0; i < report->tables[0].count; i++)
        has_estimates |= report->tables[0].items[i]->figures.is_estimated;
    if (has_estimates)
        puts("\n~ includes an estimate, or a model without a price");
}

static bool choose_tables(const struct arguments *arguments, struct report *report,
                          struct error *error)
{
    const char *by = flag_value(arguments, "--by");
    for (enum column key = 0; by && key < COLUMN_COUNT; key++)
        if (string_is(by, key_names[key]))
            report->tables[report->table_count++].keys = 1U << key;
    if (by)
        return report->table_count ||
               fail_usage(error, "--by takes sandbox, credential, model or day");

    static const enum column usual[] = {DAY, MODEL, SANDBOX};
    if (flag_given(arguments, "--json"))
        report->tables[report->table_count++].keys = 1 << SANDBOX | 1 << CREDENTIAL | 1 << MODEL;
    else
        for (size_t i = 0; i < COUNT(usual); i++)
            report->tables[report->table_count++].keys = 1U << usual[i];
    return true;
}

static void report_free(struct report *report)
{
    for (struct sums *sums = report->tables; sums < report->tables + report->table_count; sums++) {
        table_free(&sums->by_name);
        for (size_t i = 0; i < sums->count; i++) {
            free(sums->items[i]->name);
            free(sums->items[i]);
        }
        free(sums->items);
    }
}

static bool spend(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    CLEANUP(report_free) struct report report = {0};
    AUTO_SPEND ledger = {0};
    AUTO_JSON *json = must(cJSON_CreateObject());
    millis since = ledger_month_of(clock_wall());
    if (!choose_tables(arguments, &report, error) ||
        !flag_read_time(arguments, "--since", &since, error) || !spend_open(&ledger, true, error) ||
        !ledger_read_rows(&ledger, since > 0 ? since : 0, visit, &report, error))
        return false;
    for (struct sums *sums = report.tables;
         sums < report.tables + report.table_count && sums->count; sums++)
        qsort(sums->items, sums->count, sizeof(struct sum *),
              sums->keys == 1 << DAY ? by_name : dearest_first);

    json_add_money(json, "usd", report.total);
    describe_rows(&report.tables[0], must(cJSON_AddArrayToObject(json, "rows")));
    if (!spend_describe_budgets(&ledger, json, error))
        return false;
    if (flag_given(arguments, "--json")) {
        print_json(json);
    } else {
        print_report(&report, since > 0 ? since : 0);
        spend_print_budgets(json);
    }
    return true;
}

const struct command spend_command = {
    "spend",
    .summary = "Show what requests to models have cost, and how much of each budget is used",
    .example = "hermes-egress spend --since 24h --by model",
    .flags =
        (const struct flag[]){
            {"--since", NULL, "TIME",
             "from this long ago, as 24h, or from a date; default: this month"},
            {"--by", NULL, "sandbox|credential|model|day",
             "one table, with a row for each of these"},
            {"--json", .help = "print JSON"},
            {0},
        },
    .run = spend,
};
