#include <stdio.h>

#include "base/file.h"
#include "base/json.h"
#include "cli/commands/commands.h"
#include "cli/common/flag_values.h"
#include "cli/copies/report.h"
#include "cli/output/display.h"
#include "cli/output/terminal.h"
#include "cli/setup/first_run.h"
#include "config/values.h"
#include "sandbox-glue/backends/docker.h"
#include "state/sandbox_folder.h"
#include "state/sandbox_spec.h"
#include "tokens/store/store.h"

static const char *state_of(const char *name, const struct sandbox_spec *spec)
{
    static const char *const states[] = {[CONTAINER_GONE] = "gone",
                                         [CONTAINER_STOPPED] = "stopped",
                                         [CONTAINER_RUNNING] = "running"};
    enum container_state state;
    struct error error;
    if (!spec->exists)
        return "stopped";
    if (!spec->is_durable)
        return sandbox_folder_is_claimed(name) ? "running" : "gone";
    return backend_lasting_ops(spec)->state(name, spec, &state, &error) ? states[state] : "unknown";
}

static void describe(const char *name, const struct sandbox_spec *spec, cJSON *entry)
{
    AUTO_STRING *data = spec->is_persistent ? named_data_path(name, NULL) : NULL;

    json_add_text(entry, "name", name);
    json_add_text(entry, "state", state_of(name, spec));
    json_add_text(entry, "kind",
                  spec->is_wrapped    ? "hermes"
                  : !spec->exists     ? "copy"
                  : !spec->is_durable ? "one-off"
                  : data              ? "persistent"
                                      : "ephemeral");
    json_add_text(entry, "backend", spec->backend);
    json_add_text(entry, "image", spec->image);
    json_add_text(entry, "container", spec->container);
    json_add_text(entry, "data", data);
    json_add_flag(entry, "air_gap", spec->is_air_gap);
    json_add_strv(entry, "published", strvec_items(&spec->published));
}

static void describe_copy(const char *name, cJSON *entry)
{
    struct error unreadable;
    AUTO_CHANGES changes = {0};
    AUTO_COPY *copy = copy_exists(name) ? copy_open(name, &unreadable) : NULL;
    bool is_read = copy && changes_find(copy, &changes, &unreadable);
    AUTO_STRING *summary = is_read ? report_summary(&changes) : NULL;
    json_add_text(entry, "project", copy ? copy->project : NULL);
    json_add_text(entry, "unapplied",
                  is_read             ? (changes.has_unapplied ? summary : NULL)
                  : copy_exists(name) ? "unknown"
                                      : NULL);
}

static void describe_all(cJSON *entries)
{
    AUTO_STRVEC names = {0};
    AUTO_STRVEC copies = {0};
    sandbox_folders(&names);
    copy_list(NULL, &copies);
    for (strv name = strvec_items(&copies); *name; name++)
        strvec_add_once(&names, bytes_of(*name));

    for (strv name = strvec_items(&names); *name; name++) {
        AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(*name);
        if (!spec->exists && !copy_exists(*name))
            continue;
        cJSON *entry = json_append_object(entries);
        describe(*name, spec, entry);
        describe_copy(*name, entry);
    }
}

static void print_row(const cJSON *entry)
{
    AUTO_STRVEC ports = {0};
    AUTO_BUF list = {0};
    json_strvec(entry, "published", &ports);
    strv_join(strvec_items(&ports), ",", &list);
    printf("%-22s %-8s %-11s %-12s %s\n", json_text(entry, "name"), json_text(entry, "state"),
           json_text(entry, "kind"), ports.count ? buf_string(&list) : "-",
           json_text(entry, "image") ? json_text(entry, "image") : "-");

    const char *project = json_text(entry, "project"), *unapplied = json_text(entry, "unapplied");
    AUTO_BUF line = {0};
    if (!project)
        return;
    buf_printf(&line, "  a copy of %s; unapplied: %s", project, unapplied ? unapplied : "nothing");
    print_line_part(buf_view(&line));
    putchar('\n');
}

static bool list(const struct arguments *arguments, UNUSED const char *name,
                 UNUSED struct error *error)
{
    AUTO_JSON *entries = must(cJSON_CreateArray());
    describe_all(entries);

    if (flag_given(arguments, "--json")) {
        print_json(entries);
    } else if (!json_first(entries)) {
        puts("There are no sandboxes. `hermes-egress run --name NAME -- COMMAND` makes one.");
    } else {
        printf("%-22s %-8s %-11s %-12s %s\n", "NAME", "STATE", "KIND", "PORTS", "IMAGE");
        JSON_EACH (entry, entries)
            print_row(entry);
    }
    return true;
}

static struct sandbox_spec *load(const char *name, bool must_be_durable, struct error *error)
{
    struct sandbox_spec *spec = sandbox_spec_load(name);
    if (!spec->exists)
        error_set(error, false, "there is no sandbox named %s; see `hermes-egress sandbox ls`",
                  name);
    else if (must_be_durable && !spec->is_durable)
        error_set(error, false, "%s lasts only for its command; end that `run` instead", name);
    else
        return spec;
    sandbox_spec_release(&spec);
    return NULL;
}

static bool stop(UNUSED const struct arguments *arguments, const char *name, struct error *error)
{
    AUTO_SANDBOX_SPEC *spec = load(name, true, error);
    if (!spec || !backend_lasting_ops(spec)->stop(name, spec, error))
        return false;
    printf("%s has stopped. Its next command starts it again.\n", name);
    return true;
}

static bool remove_copy(const char *name, bool purges, struct error *error)
{
    if (!copy_exists(name) || changes_remove_if_none(name))
        return true;
    if (!purges) {
        printf(
            "Its copy has unapplied work, and stays for `hermes-egress apply %s` or `discard`.\n",
            name);
        return true;
    }
    AUTO_COPY *copy = copy_new(name);
    return copy_remove(copy, error);
}

static bool remove_sandbox(const struct arguments *arguments, const char *name, struct error *error)
{
    AUTO_STRING *data = named_data_path(name, NULL);
    AUTO_SANDBOX_SPEC *spec = load(name, true, error);
    bool purges = flag_given(arguments, "--purge");
    if (!spec && !((file_exists(data) || copy_exists(name)) && !sandbox_folder_is_claimed(name)))
        return false;
    millis lifetime = spec ? spec->lifetime : 0;
    if (flag_given(arguments, "--if-idle") &&
        (!lifetime || sandbox_folder_idle_time(name) <= lifetime))
        return true;
    AUTO_STRING *record = named_data_path(name, "record.json");
    AUTO_SANDBOX_SPEC *origin = sandbox_spec_read(record);
    if ((spec && !backend_lasting_ops(spec)->remove(name, spec, purges, error)) ||
        (purges && !backend_lasting_ops(origin)->purge(name, origin, error)) ||
        !remove_copy(name, purges, error))
        return false;

    printf("%s is removed.\n", name);
    if (file_exists(data))
        printf("Its files stay in %s for the next sandbox of that name; --purge removes them.\n",
               backend_lasting_ops(origin) == docker_backend.lasting ? data : origin->backend);
    return true;
}

static bool publish(const struct arguments *arguments, const char *name, struct error *error)
{
    const char *ports = arguments->operands.items[2];
    struct port_pair pair;
    AUTO_SANDBOX_SPEC *before =
        value_port_pair(ports, &pair, error) ? load(name, false, error) : NULL;
    if (!before || !first_run_ensure_daemon(false, error))
        return false;

    struct registration sandbox = {.name = (char *)name, .spec = sandbox_spec_copy(before)};
    bool is_valid = flag_read_publish(sandbox.spec, ports, error);
    bool is_served = is_valid && registration_serve(&sandbox, error);
    if (is_served)
        printf("127.0.0.1:%u leads to port %u of %s.\n", pair.host, pair.inside, name);
    else if (is_valid)
        registration_restore(&sandbox, before);
    sandbox_spec_release(&sandbox.spec);
    return is_served;
}

static bool sandbox(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    static const struct action actions[] = {
        {"ls", "ls [--json]", 0, list},
        {"stop", "stop NAME", 1, stop},
        {"rm", "rm [--purge] NAME", 1, remove_sandbox},
        {"publish", "publish NAME [HOSTPORT:]PORT", 2, publish},
        {0},
    };
    const char *name = strvec_items(&arguments->operands)[1];
    const struct action *action = action_find(arguments, actions, error);
    if (!action)
        return false;
    if (name && !holder_name_is_valid(bytes_of(name)))
        return fail_usage(error, "write `hermes-egress sandbox %s`", action->usage);

    AUTO_FD setup = name ? sandbox_lock_setup(name) : -1;
    return action->run(arguments, name, error);
}

const struct command sandbox_command = {
    "sandbox",
    "ls | stop NAME | rm NAME | publish NAME [HOSTPORT:]PORT",
    "List, stop or remove named sandboxes, or open a port of one",
    "hermes-egress sandbox publish dev 3000",
    (const struct flag[]){
        {"--json", .help = "with ls: print JSON"},
        {"--purge", .help = "with rm: remove its /workspace, its home and its copy too"},
        {"--if-idle", .help = "with rm: only if it has been idle for its lifetime"},
        {0},
    },
    .least_operands = 1,
    .most_operands = 3,
    .run = sandbox,
};
