#include "cli/doctor/doctor.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "cli/common/command.h"
#include "cli/common/daemon.h"
#include "cli/output/terminal.h"
#include "cli/setup/setup.h"
#include "proxy/ipc/control.h"
#include "proxy/ipc/status.h"
#include "proxy/ledger/ledger.h"
#include "sandbox-glue/link/bridge.h"
#include "sandbox-glue/link/helper_path.h"
#include "state/folder.h"
#include "tokens/store/store.h"

enum { MOST_DAYS_OF_PRICES = 90 };

static unsigned failures;
static cJSON *findings; /* with --json, which prints them at the end */

static void report(const char *result, const char *what, const char *problem)
{
    if (findings) {
        cJSON *entry = json_append_object(findings);
        json_add_text(entry, "result", result);
        json_add_text(entry, "what", what);
        json_add_text(entry, "problem", problem);
        return;
    }
    printf("%-5s %s\n", result, what);
    if (problem)
        printf("      %s\n", problem);
    fflush(stdout);
}

bool doctor_note(bool passed, const char *what, const struct error *error)
{
    report(passed ? "ok" : "FAIL", what, passed ? NULL : error->text);
    failures += !passed;
    return passed;
}

void doctor_remark(const char *format, ...)
{
    AUTO_BUF text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    report("note", buf_string(&text), NULL);
}

static bool check_private(struct error *error)
{
    struct stat status;
    const char *folder = state_path(STATE_FOLDER);
    return (stat(folder, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & 077)) ||
           fail(error, "others can read it, or it is not yours; run: chmod 700 %s", folder);
}

static void check_files(void)
{
    struct error error;
    doctor_note(check_private(&error), "the state folder is private", &error);

    struct authority *authority = authority_load(&error);
    doctor_note(authority, "the CA is valid", &error);
    authority_free(authority);

    AUTO_TOKEN_STORE *tokens = token_store_load(&error);
    doctor_note(tokens, "the tokens can be read", &error);
}

static void check_endpoints(const struct config *config, const struct variables *shell)
{
    const char *what = "each key goes to the endpoint that its base URL names";
    AUTO_SOURCES sources = {0};
    struct error finding;
    if (!sources_open(&sources, config, shell, &finding) ||
        !setup_bitwarden_load(BITWARDEN_AS_BEFORE, false, &sources, &finding))
        doctor_remark("not every base URL could be read: %s", finding.text);

    size_t sound = 0, others = 0;
    for (size_t i = 0; i < config->credentials.count; i++) {
        AUTO_ENDPOINT endpoint = {0};
        endpoint_find_for(&sources, &config->credentials.items[i], &endpoint);
        enum binding binding = endpoint_compare(&endpoint, &config->credentials.items[i], &finding);
        if (binding == BINDING_WRONG)
            doctor_note(false, what, &finding);
        else if (binding != BINDING_SOUND)
            doctor_remark("%s", finding.text);
        sound += binding == BINDING_SOUND && endpoint.setting && !endpoint.problem;
        others += binding != BINDING_SOUND;
    }
    if (sound && !others)
        doctor_note(true, what, NULL);
}

static void check_spend(const struct snapshot *snapshot)
{
    struct ledger ledger = {.settings = snapshot};
    struct error error;
    int age = (int)((clock_wall() - prices_date()) / DAYS(1));
    if (ledger_may_exist(snapshot->config))
        doctor_note(ledger_read_accounts(&ledger, &(struct ledger_claim){0}, &error),
                    "the ledger can be read", &error);
    ledger_close(&ledger);
    if (age > MOST_DAYS_OF_PRICES)
        doctor_remark(
            "the built-in prices are %d days old; upgrade, or set `prices` for your models", age);
}

static bool check_daemon(void)
{
    struct error error;
    AUTO_JSON *status = daemon_status(false, &error);
    if (status && !json_flag(status, "running")) {
        doctor_remark(
            "the daemon is not running; `run` starts it, and so does `hermes-egress start`");
        return false;
    }
    if (status && json_text(status, "listen_error"))
        error_set(&error, false, "%s", json_text(status, "listen_error"));
    else if (status && !(daemon_speaks(status, CONTROL_PROTOCOL) &&
                         string_is(json_text(status, "version"), VERSION)))
        error_set(&error, false, "it is another release; run `hermes-egress restart`");
    else if (status)
        return doctor_note(true, "the daemon serves", &error);
    return doctor_note(false, "the daemon serves", &error);
}

bool doctor_run(const struct arguments *arguments, int *exit_code, struct error *error)
{
    findings = flag_given(arguments, "--json") ? must(cJSON_CreateArray()) : NULL;
    AUTO_VARIABLES shell = {0};
    AUTO_STRING *helper = helper_find(NULL, error);
    doctor_note(helper, "the helper is installed", error);
    AUTO_STRING *bridge = installed_file_find(BRIDGE_PROGRAM, error);
    doctor_note(bridge, "the bridge is installed", error);

    variables_add_environment(&shell, (strv)environ);
    struct snapshot *snapshot = snapshot_load(&shell, error);
    doctor_note(snapshot, "the config is valid, and its keys can be read", error);
    if (snapshot) {
        check_endpoints(snapshot->config, &shell);
        check_spend(snapshot);
    }
    if (file_exists(state_path(STATE_CA_CERTIFICATE)))
        check_files();
    bool is_serving = check_daemon();
    bool serves_hermes = doctor_check_hermes(&shell);

    AUTO_CONFIG *fallback = snapshot ? NULL : config_load_or_empty(error);
    if (!snapshot && !fallback)
        fallback = config_parse(NO_BYTES, state_path(STATE_CONFIG), error);
    if (helper)
        doctor_check_sandboxes(snapshot ? snapshot->config : fallback, is_serving ? snapshot : NULL,
                               serves_hermes, flag_value(arguments, "--image"));
    snapshot_free(snapshot);

    if (findings)
        print_json(findings);
    else if (failures)
        printf("\n%u check%s failed.\n", failures, failures == 1 ? "" : "s");
    else
        puts("\nAll is well.");
    json_release(&findings);
    *exit_code = failures ? EXIT_FAILED : EXIT_DONE;
    return true;
}
