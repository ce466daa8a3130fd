#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "cli/commands/commands.h"
#include "cli/common/daemon.h"
#include "cli/setup/project_dotenv.h"
#include "cli/setup/protect_places.h"
#include "cli/setup/setup.h"
#include "config/compatibility.h"
#include "config/values.h"
#include "proxy/ipc/status.h"
#include "state/folder.h"
#include "tokens/store/keyring.h"

static bool read_hosts(strv typed, struct strvec *hosts, struct error *error)
{
    for (; *typed; typed++) {
        struct host host;
        if (!value_host_pattern(*typed, &host, error))
            return false;
        if (string_is(host.name, "*"))
            return fail_usage(error, "\"*\" would send the key to anybody; name its hosts");
        strvec_add_once(hosts, bytes_of(host_format(&host).text));
    }
    return true;
}

struct protection {
    const char *name;
    struct strvec hosts; /* as typed */
    bool allows_plaintext;
    struct config_edit *edit;
    struct variables shell;
    struct sources sources;
    struct project_dotenv project;
    struct strvec notes; /* for the user, once it is done */
};

static void protection_free(struct protection *protection)
{
    strvec_free(&protection->hosts);
    strvec_free(&protection->notes);
    sources_free(&protection->sources);
    project_dotenv_free(&protection->project);
    variables_free(&protection->shell);
}

static bool add_hosts(struct config_edit *edit, const struct credential *credential, strv hosts,
                      struct error *error)
{
    AUTO_STRVEC all = {0};
    for (size_t i = 0; i < credential->hosts.count; i++)
        strvec_add_once(&all, bytes_of(host_format(&credential->hosts.items[i]).text));
    size_t before = all.count;
    for (; *hosts; hosts++)
        strvec_add_once(&all, bytes_of(*hosts));

    /* The catalogue's hosts are written out first, as naming any replaces them. */
    return all.count == before ||
           (yaml_edit_append_all(&edit->doc, STRV("credentials", credential->name, "hosts"),
                                 strvec_items(&all) + (credential->hosts.is_written ? before : 0),
                                 error) &&
            keep_following_catalogue(edit, credential->name, error));
}

enum key_place { IN_HERMES_DOTENV, IN_SHELL, IN_PROJECT, IN_BITWARDEN };

/* Bitwarden is asked only if other keys come from there. */
static bool find_key(struct protection *protection, strv variables, enum key_place *place,
                     struct error *error)
{
    struct sources *sources = &protection->sources;
    struct found_variable found = {0};
    project_dotenv_load(&protection->project);
    if (key_environment_find(&sources->env, variables, &found))
        *place = found.in_dotenv ? IN_HERMES_DOTENV : IN_SHELL;
    else if (!variables_check_spelling(&sources->env.dotenv, variables, error))
        return fail_in(error, "%s", state_path(HERMES_DOTENV));
    else if (!setup_bitwarden_load(BITWARDEN_AS_BEFORE, false, sources, error))
        return false;
    else if (variables_find(&sources->bitwarden.secrets, variables, &found))
        *place = IN_BITWARDEN;
    else if (variables_find(&protection->project.variables, variables, &found))
        *place = IN_PROJECT;
    else
        return fail(error,
                    "%s is set neither in %s nor in this shell; add it to that file first, or to "
                    "a .env here that git does not track",
                    variables[0], state_path(HERMES_DOTENV));

    return string_is(found.name, GOOGLE_VARIABLE) || key_check(found.value, error) ||
           fail_in(error, "%s", found.name);
}

static bool bind_to_source(struct protection *protection, enum key_place place,
                           const struct provider *provider, struct error *error)
{
    const char *name = protection->name;
    if (place == IN_BITWARDEN)
        return yaml_edit_set(&protection->edit->doc, STRV("credentials", name, "source"),
                             "bitwarden", error);
    if (place != IN_PROJECT)
        return true;
    strvec_printf(&protection->notes, "Its key comes from %s.", protection->project.path);
    return (protection->hosts.count ||
            project_dotenv_check_endpoint(&protection->project, provider, name, error)) &&
           project_dotenv_bind(protection->project.path, name, protection->edit, error);
}

/* It is optional, so that logging out of Codex does not keep the daemon from starting. */
static bool add_codex_login(struct protection *protection, struct error *error)
{
    AUTO_STRING *path = source_login_path(bytes_of(getenv(CODEX_HOME_VARIABLE)));
    struct config_edit *edit = protection->edit;
    if (!file_exists(path))
        return fail(error, "there is no %s; run `codex login` first", path);
    return config_edit_add_credential(edit, protection->name, strvec_items(&protection->hosts),
                                      true, error) &&
           yaml_edit_set(&edit->doc, STRV("credentials", protection->name, "source"),
                         "{login: codex}", error);
}

static bool fail_without_hosts(const char *name, struct error *error)
{
    return fail_usage(error,
                      "the hosts of %s are not known; name them, as in `hermes-egress protect %s "
                      "api.acme.test`",
                      name, name);
}

static bool bind_to_endpoint(struct protection *protection, const struct endpoint *endpoint,
                             struct error *error)
{
    const char *name = protection->name;
    if (!endpoint_check(endpoint, name, protection->allows_plaintext, error))
        return false;
    if (!endpoint->hosts.count && !catalogue_find(bytes_of(name))->hosts)
        return fail_without_hosts(name, error);
    endpoint_describe(endpoint, protection->edit->before, name, &protection->notes);
    return endpoint_bind(endpoint, name, protection->edit, error);
}

static bool add_credential(struct protection *protection, struct error *error)
{
    const char *name = protection->name;
    struct config_edit *edit = protection->edit;
    strv hosts = strvec_items(&protection->hosts);
    const struct provider *provider = catalogue_find(bytes_of(name));
    if (strv_has(catalogue_find(BYTES(AWS_ID_VARIABLE))->companions, bytes_of(name)))
        return fail_usage(
            error, "%s is a part of an AWS key; protect " AWS_ID_VARIABLE ", which covers it",
            name);
    if (provider && provider->kind == KEY_CODEX)
        return add_codex_login(protection, error);
    if (!*hosts && !(provider && (provider->hosts || provider->url_variables)))
        return fail_without_hosts(name, error);

    AUTO_STRVEC variables = {0};
    enum key_place place;
    STRVEC_ADD(&variables, name);
    if (provider)
        list_unclaimed(edit->before, provider, &variables);
    if (!find_key(protection, strvec_items(&variables), &place, error) ||
        !config_edit_add_credential(edit, name, hosts, place == IN_SHELL || place == IN_PROJECT,
                                    error) ||
        !bind_to_source(protection, place, provider, error))
        return false;
    if (*hosts)
        return keep_following_catalogue(edit, name, error);

    AUTO_ENDPOINT endpoint = {0};
    endpoint_find(&protection->sources, provider, &endpoint);
    return bind_to_endpoint(protection, &endpoint, error);
}

/* Brings the credential in line with its endpoint. Hosts that were typed are not overruled. */
static bool follow_endpoint(struct protection *protection, struct error *error)
{
    AUTO_CONFIG *config = config_edit_result(protection->edit, error);
    if (!config)
        return false;

    const struct credential *credential = config_credential(config, bytes_of(protection->name));
    AUTO_ENDPOINT endpoint = {0};
    struct error finding;
    if (credential->source.kind == SOURCE_BITWARDEN && !protection->hosts.count &&
        !setup_bitwarden_load(BITWARDEN_AS_BEFORE, false, &protection->sources, error))
        return false;
    endpoint_find_for(&protection->sources, credential, &endpoint);

    enum binding binding = endpoint_compare(&endpoint, credential, &finding);
    if (binding == BINDING_WRONG && !protection->hosts.count)
        return bind_to_endpoint(protection, &endpoint, error);
    if (binding == BINDING_LACKS_URL &&
        (!endpoint.is_plaintext || protection->allows_plaintext || credential->allows_plaintext)) {
        for (strv url = strvec_items(&endpoint.urls); *url; url++)
            strvec_printf(&protection->notes, "Sandboxes get %s", *url);
        return endpoint_share(&endpoint, credential->name, protection->edit, error);
    }
    if (binding != BINDING_SOUND)
        strvec_printf(&protection->notes, "Note: %s.", finding.text);
    return true;
}

static bool edit_credential(struct protection *protection, struct error *error)
{
    struct config_edit *edit = protection->edit;
    strv hosts = strvec_items(&protection->hosts);
    const struct credential *present = config_credential(edit->before, bytes_of(protection->name));
    const char *name = protection->name = present ? present->name : protection->name;

    variables_add_environment(&protection->shell, (strv)environ);
    return sources_open(&protection->sources, edit->before, &protection->shell, error) &&
           (present ? add_hosts(edit, present, hosts, error) : add_credential(protection, error)) &&
           inherit_places(edit, name, hosts, &protection->notes, error) &&
           follow_endpoint(protection, error) &&
           (!protection->allows_plaintext || !*hosts ||
            yaml_edit_set(&edit->doc, STRV("credentials", name, "plaintext"), "true", error));
}

/* A running daemon has the environment of its start, not this shell's. */
static void report(const char *name)
{
    struct error unreachable;
    AUTO_JSON *status = daemon_status(false, &unreachable);
    bool lacks_key = false;
    JSON_EACH (credential, json_get(status, "credentials"))
        lacks_key |= string_is(json_text(credential, "name"), name) &&
                     json_flag(status, "running") && !json_flag(credential, "ready");
    printf(lacks_key ? "%s is protected, but the daemon has no key for it. If the key is only in "
                       "this shell, run `hermes-egress restart` here.\n"
                     : "%s is protected. Sandboxes that start from now on get a token for it.\n",
           name);
}

static bool protect(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    strv operands = strvec_items(&arguments->operands);
    const char *name = operands[0];
    if (!name_is_variable(bytes_of(name)) || value_shown(name) != name)
        return fail_usage(error, "give the name of the key's variable, such as ACME_KEY, without "
                                 "a $ and without its value");

    AUTO_EDIT edit = NO_EDIT;
    CLEANUP(protection_free)
    struct protection protection = {name, .allows_plaintext = flag_given(arguments, "--plaintext"),
                                    .edit = &edit};
    if (!read_hosts(operands + 1, &protection.hosts, error) || !config_edit_begin(&edit, error) ||
        !edit_credential(&protection, error) || !daemon_apply(&edit, error))
        return false;

    report(protection.name);
    for (strv note = strvec_items(&protection.notes); *note; note++)
        puts(*note);
    return true;
}

const struct command protect_command = {
    "protect",
    "NAME [HOST...]",
    "Give sandboxes a token for a key, to be used on these hosts",
    "hermes-egress protect ACME_KEY api.acme.test",
    .flags =
        (const struct flag[]){
            {"--plaintext",
             .help = "let the key travel over http://, to these hosts or its base URL"},
            {0},
        },
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .run = protect,
};
