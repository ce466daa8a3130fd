/* `stats`: the audit log, summed up for each sandbox, credential and host. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/json.h"
#include "cli/audit/filter.h"
#include "cli/audit/tally.h"
#include "cli/commands/commands.h"
#include "cli/output/display.h"
#include "cli/output/terminal.h"

enum {
    MOST_ROWS = 10,
    FIGURES_WIDTH = 54,
    COST_WIDTH = 8,
    NARROWEST_NAME = 10,
    SHORT_BAR = 5,
    LONG_BAR = 16
};

static const struct {
    const char *plural, *heading;
} groupings[] = {
    {"sandboxes", "SANDBOX"},
    {"credentials", "CREDENTIAL"},
    {"hosts", "HOST"},
};

struct summary {
    struct audit_reader reader;
    struct audit_filter filter;
    struct tally total;
    struct tallies groups[COUNT(groupings)];
};

static void visit(struct audit_reader *reader, const struct audit_entry *entry)
{
    struct summary *summary = OWNER(reader, struct summary, reader);
    if (entry->approval || !audit_filter_admits(&summary->filter, entry))
        return;
    tally_add(&summary->total, entry);
    const char *keys[COUNT(groupings)] = {entry->sandbox, entry->credential, entry->host};
    for (size_t i = 0; i < COUNT(groupings); i++)
        if (keys[i] && *keys[i])
            tally_add(tallies_find(&summary->groups[i], keys[i]), entry);
}

struct layout {
    size_t rows, name, bar;
    bool has_cost;
};

/* Names come before bars. What is watched has to fit the window, or its top would scroll away. */
static struct layout choose_layout(const struct summary *summary, bool watches)
{
    struct window window = display_window();
    struct layout layout = {MOST_ROWS, NARROWEST_NAME, LONG_BAR, summary->total.cost > 0};
    if (watches && window.rows)
        layout.rows = size_min((size_max(window.rows, 14) - 2) / COUNT(groupings) - 3, MOST_ROWS);
    for (size_t i = 0; i < COUNT(groupings); i++)
        for (size_t row = 0; row < size_min(summary->groups[i].count, layout.rows); row++)
            layout.name = size_max(layout.name, strlen(summary->groups[i].items[row]->name));
    if (!window.columns)
        return layout;

    size_t figures = FIGURES_WIDTH + (layout.has_cost ? COST_WIDTH + 1 : 0);
    size_t room = size_max(window.columns, figures + NARROWEST_NAME + SHORT_BAR) - figures;
    layout.name = size_min(layout.name, room - SHORT_BAR);
    layout.bar = size_min(room - layout.name, LONG_BAR);
    return layout;
}

static void print_count(uint64_t count, enum colour unless_zero)
{
    printf(" %s%6s%s", colour(count ? unless_zero : FAINT), figure_of_count(count).text,
           colour(PLAIN));
}

static void print_row(const struct tally *tally, uint64_t busiest, struct layout layout)
{
    bool has_times = tally->requests > tally->denied;
    int bar = (int)((tally->requests * layout.bar + busiest - 1) / busiest);
    print_column(bytes_of(tally->name), layout.name, true);
    printf(" %s%-*.*s%s", colour(GREEN), (int)layout.bar, bar, "################", colour(PLAIN));
    print_count(tally->requests, PLAIN);
    print_count(tally->denied, RED);
    print_count(tally->errors, YELLOW);
    printf(" %7s %7s %7s %7s", figure_of_bytes(tally->bytes_up).text,
           figure_of_bytes(tally->bytes_down).text,
           has_times ? figure_of_millis(tally_percentile(tally, 50)).text : "-",
           has_times ? figure_of_millis(tally_percentile(tally, 95)).text : "-");
    if (layout.has_cost)
        printf(" %*s", COST_WIDTH, money_shown(tally->cost).text);
    putchar('\n');
}

static void print_tables(const struct summary *summary, bool watches)
{
    const struct tally *total = &summary->total;
    struct layout layout = choose_layout(summary, watches);
    if (watches)
        fputs(isatty(STDOUT_FILENO) ? "\033[H\033[J" : "\n", stdout);
    printf("Requests: %" PRIu64 ", denied: %" PRIu64 ", errors: %" PRIu64 "; %s up, %s down\n",
           total->requests, total->denied, total->errors, figure_of_bytes(total->bytes_up).text,
           figure_of_bytes(total->bytes_down).text);

    for (size_t i = 0; i < COUNT(groupings); i++) {
        const struct tallies *group = &summary->groups[i];
        if (group->count)
            printf("\n%s%-*s %*s %6s %6s %7s %7s %7s %7s%s%s\n", colour(BOLD), (int)layout.name,
                   groupings[i].heading, (int)layout.bar + 7, "REQUESTS", "DENIED", "ERRORS", "UP",
                   "DOWN", "P50", "P95", layout.has_cost ? "      USD" : "", colour(PLAIN));
        for (size_t row = 0; row < size_min(group->count, layout.rows); row++)
            print_row(group->items[row], group->items[0]->requests, layout);
        if (group->count > layout.rows)
            printf("and %zu more, which --json lists\n", group->count - layout.rows);
    }
}

static void print_as_json(const struct summary *summary)
{
    AUTO_JSON *json = must(cJSON_CreateObject());
    tally_describe(&summary->total, must(cJSON_AddObjectToObject(json, "total")));
    for (size_t i = 0; i < COUNT(groupings); i++) {
        cJSON *array = must(cJSON_AddArrayToObject(json, groupings[i].plural));
        for (size_t row = 0; row < summary->groups[i].count; row++)
            tally_describe(summary->groups[i].items[row], json_append_object(array));
    }
    print_json(json);
}

static bool stats(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    bool watches = flag_given(arguments, "--watch"), wants_json = flag_given(arguments, "--json");
    struct summary summary = {.reader.visit = visit};
    if (!audit_filter_read(arguments, &summary.filter, error))
        return false;
    summary.reader.since = summary.filter.since;
    terminal_end_with_reader();

    bool is_read;
    for (; (is_read = audit_reader_read(&summary.reader, error)); clock_sleep(SECONDS(1))) {
        for (size_t i = 0; i < COUNT(groupings); i++)
            tallies_sort(&summary.groups[i]);
        if (wants_json)
            print_as_json(&summary);
        else
            print_tables(&summary, watches);
        if (!watches || fflush(stdout) != 0)
            break;
    }

    audit_reader_close(&summary.reader);
    for (size_t i = 0; i < COUNT(groupings); i++)
        tallies_free(&summary.groups[i]);
    return is_read;
}

const struct command stats_command = {
    "stats",
    .summary = "Sum up requests, bytes, errors and latency for each sandbox, credential and host",
    .example = "hermes-egress stats --since 24h --watch",
    .flags =
        (const struct flag[]){
            {"--watch", .help = "refresh every second"},
            AUDIT_FILTER_FLAGS,
            {"--json", .help = "print JSON"},
            {0},
        },
    .run = stats,
};
