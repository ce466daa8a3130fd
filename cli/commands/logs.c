/* `logs`: the audit log, a line for each exchange. */
#include <stdio.h>
#include <time.h>

#include "base/say.h"
#include "cli/audit/filter.h"
#include "cli/commands/commands.h"
#include "cli/output/display.h"
#include "cli/output/terminal.h"
#include "config/values.h"

enum { GLANCE = 200, MOST_LAST = 1000000, WIDE_WINDOW = 110, SHORTEST_PATH = 4 };

struct listing {
    struct audit_reader reader;
    struct audit_filter filter;
    bool prints_json;
    size_t printed, most_printed;
    char day[16]; /* the last that was named */
};

/* A pipe gets whole lines that stand alone. A terminal gets what fits. */
struct layout {
    size_t columns; /* 0 for no bound */
    bool is_wide;
    int time, sandbox;
};

static struct layout choose_layout(void)
{
    size_t columns = display_window().columns;
    bool is_wide = !columns || columns >= WIDE_WINDOW;
    return (struct layout){columns, is_wide, columns ? 8 : 19, is_wide ? 16 : 12};
}

static void print_heading(struct layout layout)
{
    printf("%s%-*s  %-*s %6s %7s", colour(BOLD), layout.time, "TIME", layout.sandbox - 3, "SANDBOX",
           "STATUS", "TOOK");
    if (layout.is_wide)
        printf(" %7s %7s", "UP", "DOWN");
    printf("  REQUEST%s\n", colour(PLAIN));
}

static void print_time(struct listing *listing, const struct audit_entry *entry,
                       struct layout layout)
{
    char day[sizeof listing->day] = "", hour[16] = "";
    struct tm parts;
    if (localtime_r(&(time_t){entry->time / 1000}, &parts)) {
        strftime(day, sizeof day, "%Y-%m-%d", &parts);
        strftime(hour, sizeof hour, "%H:%M:%S", &parts);
    }
    if (!layout.columns)
        printf("%s ", day);
    else if (!string_is(day, listing->day))
        printf("%s%s%s\n", colour(BOLD), day, colour(PLAIN));
    memcpy(listing->day, day, sizeof day);
    printf("%s%-8s%s  ", colour(FAINT), hour, colour(PLAIN));
}

/* Only the path gives way to the `room`: half a host could pass for another. */
static void print_request(const struct audit_entry *entry, size_t room)
{
    int64_t port = entry->port;
    struct bytes method = bytes_of(entry->method);
    struct bytes path = bytes_of(entry->path);
    AUTO_BUF start = {0};
    buf_printf(&start, "%-4.*s ", BYTES_ARG(method.len ? method : BYTES("-")));
    buf_add(&start, bytes_of(entry->host));
    if (port && port != PORT_HTTPS)
        buf_printf(&start, ":%d", (int)port);
    print_column(buf_view(&start), 0, false);

    room = size_max(room - size_min(room, buf_len(&start)), SHORTEST_PATH);
    print_column(path, path.len > room ? room : 0, path.len > room);
}

static void print_record(struct listing *listing, const struct audit_entry *entry,
                         struct layout layout)
{
    static const enum colour colours[] = {
        [AUDIT_SERVED] = GREEN, [AUDIT_DENIED] = RED, [AUDIT_FAILED] = YELLOW};
    enum colour verdict = colours[audit_outcome(entry)];
    const char *code = entry->code;
    AUTO_STRING *status = string_format("%d", (int)entry->status);
    AUTO_STRING *cost = !entry->model     ? NULL
                        : entry->cost < 0 ? string_copy("no price")
                                          : string_format("%s%s", entry->estimated ? "~" : "",
                                                          money_shown(entry->cost).text);
    AUTO_STRING *answer = entry->approval ? string_format("answered: %s", entry->approval) : NULL;
    const struct {
        const char *text;
        enum colour colour;
    } remarks[] = {
        {answer, verdict},
        {entry->address, FAINT},
        {entry->note, RED},
        {layout.is_wide ? entry->credential : NULL, FAINT},
        {layout.is_wide ? entry->model : NULL, FAINT},
        {cost, PLAIN},
        {code || entry->complete || entry->note ? code : "cut", verdict},
        {entry->scrubbed ? "key masked" : NULL, YELLOW},
    };

    print_time(listing, entry, layout);
    print_column(bytes_of(entry->sandbox), (size_t)layout.sandbox, layout.columns);
    printf(" %s%3s%s", colour(verdict), string_is(status, "0") ? "-" : status, colour(PLAIN));
    int figures = 4 + printf(" %7s", figure_of_millis((uint64_t)entry->ms).text);
    if (layout.is_wide)
        figures += printf(" %7s %7s", figure_of_bytes((uint64_t)entry->bytes_up).text,
                          figure_of_bytes((uint64_t)entry->bytes_down).text);
    figures += printf("  ");

    size_t used = (size_t)layout.time + 2 + (size_t)layout.sandbox + (size_t)figures;
    for (size_t i = 0; i < COUNT(remarks); i++)
        used += remarks[i].text ? 2 + strlen(remarks[i].text) : 0;
    print_request(entry,
                  layout.columns ? layout.columns - size_min(layout.columns, used) : SIZE_MAX);
    for (size_t i = 0; i < COUNT(remarks); i++) {
        if (!remarks[i].text)
            continue;
        printf("  %s", colour(remarks[i].colour));
        print_column(bytes_of(remarks[i].text), 0, false);
        fputs(colour(PLAIN), stdout);
    }
    putchar('\n');
}

static bool admits(struct audit_reader *reader, const struct audit_entry *entry)
{
    return audit_filter_admits(&OWNER(reader, struct listing, reader)->filter, entry);
}

static void visit(struct audit_reader *reader, const struct audit_entry *entry)
{
    struct listing *listing = OWNER(reader, struct listing, reader);
    if (listing->printed == listing->most_printed)
        return; /* it was written after the last ones had been found */

    bool is_first = !listing->printed++;
    if (listing->prints_json) {
        print_json_text(entry->line);
        putchar('\n');
        return;
    }
    struct layout layout = choose_layout();
    if (is_first)
        print_heading(layout);
    print_record(listing, entry, layout);
}

static bool read_last(const struct arguments *arguments, struct listing *listing,
                      struct error *error)
{
    const char *last = flag_value(arguments, "--last");
    bool follows = flag_given(arguments, "--follow");
    if (!last && follows && !listing->filter.since)
        last = "10";
    if (last && !value_number(last, 0, MOST_LAST, &listing->reader.last, error))
        return fail_in(error, "--last");
    listing->reader.begins_at_end = last != NULL;
    listing->most_printed = last && !follows ? listing->reader.last : SIZE_MAX;
    return true;
}

static bool logs(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    struct listing listing = {
        .reader = {.visit = visit,
                   .admits = admits,
                   .reads_connections = flag_given(arguments, "--connections")},
        .prints_json = flag_given(arguments, "--json")};
    if (!audit_filter_read(arguments, &listing.filter, error) ||
        !read_last(arguments, &listing, error))
        return false;
    listing.reader.since = listing.filter.since;
    terminal_end_with_reader();

    bool is_read = audit_reader_read(&listing.reader, error);
    while (is_read && flag_given(arguments, "--follow") && fflush(stdout) == 0) {
        clock_sleep(GLANCE);
        is_read = audit_reader_read(&listing.reader, error);
    }
    audit_reader_close(&listing.reader);
    if (is_read && !listing.printed && !listing.prints_json)
        say("the audit log has no such record");
    return is_read;
}

const struct command logs_command = {
    "logs",
    .summary = "Show what sandboxes asked for, and what came of it",
    .example = "hermes-egress logs --denied --since 1h",
    .flags =
        (const struct flag[]){
            {"--follow", "-f", .help = "go on as records come, from the last 10"},
            {"--last", "-n", "N", "only the last N"},
            {"--connections", .help = "list the connections that were dialled, not the requests"},
            AUDIT_FILTER_FLAGS,
            {"--json", .help = "print the records as they are, one JSON object a line"},
            {0},
        },
    .run = logs,
};
