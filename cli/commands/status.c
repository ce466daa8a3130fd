#include "proxy/ipc/status.h"

#include <stdio.h>

#include "base/json.h"
#include "cli/commands/commands.h"
#include "cli/common/daemon.h"
#include "cli/common/spend.h"
#include "cli/output/terminal.h"
#include "proxy/confine/confinement.h"
#include "state/folder.h"

static void print_list(const char *before, const cJSON *object, const char *key)
{
    AUTO_STRVEC items = {0};
    AUTO_BUF text = {0};
    json_strvec(object, key, &items);
    strv_join(strvec_items(&items), ", ", &text);
    printf("%s%s\n", before, items.count ? buf_string(&text) : "none");
}

static void print_detail(const char *label, const cJSON *object, const char *key)
{
    if (json_text(object, key))
        printf("%s%s\n", label, json_text(object, key));
}

static void print_heading(const char *title, const cJSON *items)
{
    printf("\n%s:%s\n", title, json_first(items) ? "" : " none");
}

static void print_confinement(const cJSON *parts)
{
    AUTO_BUF in_force = {0};
    for (size_t i = 0; i < COUNT(confinement_parts); i++)
        if (json_flag(parts, confinement_parts[i].name))
            buf_printf(&in_force, "%s%s", buf_len(&in_force) ? ", " : "",
                       confinement_parts[i].name);
    printf("  workers: confined by %s\n", buf_len(&in_force) ? buf_string(&in_force) : "nothing");
    for (size_t i = 0; i < COUNT(confinement_parts); i++)
        if (!json_flag(parts, confinement_parts[i].name))
            printf("  lacking: %s; %s\n", confinement_parts[i].name, confinement_parts[i].needs);
}

static void print_status(const cJSON *status)
{
    if (json_flag(status, "running"))
        printf("hermes-egress is running (pid %ld).\n", (long)json_number(status, "pid"));
    else
        printf("hermes-egress is not running. Start it with `hermes-egress start`.\n");
    printf("  config:  %s\n", state_path(STATE_CONFIG));
    print_list("  listen:  ", status, "listen");
    print_detail("  metrics: ", status, "metrics");
    if (json_get(status, "confinement"))
        print_confinement(json_get(status, "confinement"));
    if (json_number(status, "audit_lost"))
        printf("  problem: %lld audit records could not be written; see %s\n",
               (long long)json_number(status, "audit_lost"), state_path(STATE_DAEMON_LOG));
    print_detail("  problem: ", status, "listen_error");
    print_detail("  problem: ", status, "problem");
    print_detail("  problem: ", status, "ledger_problem");
    if (json_money(status, "usd_today"))
        printf("  spent:   %s today, in UTC\n", money_shown(json_money(status, "usd_today")).text);

    print_heading("Credentials", json_get(status, "credentials"));
    JSON_EACH (credential, json_get(status, "credentials")) {
        printf("  %s\n", json_text(credential, "name"));
        print_list("    hosts:   ", credential, "hosts");
        print_detail("    key:     ", credential, "source");
        print_detail(json_flag(credential, "ready") ? "    stale:   " : "    no key:  ", credential,
                     "problem");
        print_detail("    token:   ", credential, "token");
    }

    print_heading("Sandboxes", json_get(status, "sandboxes"));
    JSON_EACH (sandbox, json_get(status, "sandboxes"))
        printf("  %-20s %-8s %s\n", json_text(sandbox, "name"),
               json_text(sandbox, "backend") ? json_text(sandbox, "backend") : "",
               json_flag(sandbox, "linked") ? "linked" : "not linked");
    spend_print_budgets(status);
}

static void add_cost(void *total, const struct ledger_entry *row)
{
    *(money *)total = money_add(*(money *)total, row->cost);
}

/* A config that cannot be read is reported already. */
static void add_spend(cJSON *status)
{
    AUTO_SPEND ledger = {0};
    struct error error;
    money today = 0;
    millis now = clock_wall();
    if (!(spend_open(&ledger, false, &error) &&
          ledger_read_rows(&ledger, now - now % DAYS(1), add_cost, &today, &error) &&
          spend_describe_budgets(&ledger, status, &error)) &&
        ledger.settings && !json_text(status, "ledger_problem"))
        json_add_text(status, "ledger_problem", error.text);
    json_add_money(status, "usd_today", today);
}

static bool show_status(const struct arguments *arguments, int *exit_code, struct error *error)
{
    AUTO_JSON *status = daemon_status(flag_given(arguments, "--show-tokens"), error);
    if (!status)
        return false;

    add_spend(status);
    if (flag_given(arguments, "--json"))
        print_json(status);
    else
        print_status(status);
    *exit_code = json_flag(status, "running") ? EXIT_DONE : EXIT_NOT_RUNNING;
    return true;
}

const struct command status_command = {
    "status",
    .summary = "Show the daemon, its credentials and its sandboxes",
    .example = "hermes-egress status --json",
    .flags =
        (const struct flag[]){
            {"--json", .help = "print JSON"},
            {"--show-tokens", .help = "include the shared listener's tokens"},
            {0},
        },
    .run = show_status,
};
