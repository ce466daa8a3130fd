#include "cli/agents/keys.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/capture.h"
#include "base/json.h"
#include "base/say.h"
#include "cli/setup/first_run.h"
#include "cli/setup/project_dotenv.h"
#include "proxy/ipc/status.h"
#include "sandbox-glue/workspace/regular_file.h"
#include "tokens/sources/sources.h"

static bool takes_all(const struct preset *preset)
{
    return preset->takes_any_model && !preset->settings.keys;
}

/* In the order of preference. A subscription is for its vendor's own agent. */
static void list_wanted(const struct preset *preset, struct strvec *out)
{
    strvec_add_all(out, preset->settings.keys);
    for (size_t i = 0; takes_all(preset) && i < catalogue_size; i++)
        if (catalogue[i].serves_models &&
            !string_is(*catalogue[i].variables, "CLAUDE_CODE_OAUTH_TOKEN"))
            strvec_add_all(out, catalogue[i].variables);
}

static bool has_codex_login(void)
{
    AUTO_STRING *path = source_login_path(bytes_of(getenv(CODEX_HOME_VARIABLE)));
    AUTO_BUF file = GUARDED_BUF;
    AUTO_JSON *login = regular_file_read(path, MIB, &file) ? json_parse(buf_view(&file)) : NULL;
    return json_text(json_get(login, "tokens"), "refresh_token");
}

/* The first of `wanted` that `protect` would find; or NULL. */
static const char *find_on_host(strv wanted)
{
    AUTO_VARIABLES shell = {0};
    AUTO_KEY_ENVIRONMENT env = {0};
    AUTO_PROJECT_DOTENV project = {0};
    struct found_variable found;
    struct error unreadable;
    variables_add_environment(&shell, (strv)environ);
    if (!key_environment_load(&env, &shell, &unreadable))
        variables_free(&env.dotenv);
    project_dotenv_load(&project);
    for (; *wanted; wanted++)
        if (string_is(*wanted, CODEX_VARIABLE)
                ? has_codex_login()
                : key_environment_find(&env, STRV(*wanted), &found) ||
                      variables_find(&project.variables, STRV(*wanted), &found))
            return *wanted;
    return NULL;
}

static const struct credential *find_credential(const struct config *config, const char *variable)
{
    return config_credential(config, bytes_of(variable));
}

static const cJSON *status_of(const cJSON *status, const struct credential *credential)
{
    JSON_EACH (entry, json_get(status, "credentials"))
        if (credential && string_is(json_text(entry, "name"), credential->name))
            return entry;
    return NULL;
}

static bool list_ready(const struct preset *preset, strv wanted, struct strvec *out,
                       struct error *error)
{
    AUTO_CONFIG *config = config_load(error);
    AUTO_JSON *status = config ? daemon_status(false, error) : NULL;
    for (; status && *wanted && (takes_all(preset) || !out->count); wanted++) {
        const struct credential *credential = find_credential(config, *wanted);
        if (json_flag(status_of(status, credential), "ready"))
            strvec_add_once(out, bytes_of(credential->name));
    }
    return status;
}

char *agent_keys_advice(const struct preset *preset)
{
    strv keys = preset->settings.keys;
    const char *variable = takes_all(preset) ? "OPENROUTER_API_KEY or another provider's key"
                                             : keys[strv_count(keys) - 1];
    return string_format("%sset %s in this shell or in the project's .env%s",
                         strv_has(keys, BYTES(CODEX_VARIABLE)) ? "run `codex login`, or " : "",
                         variable, preset->login_hosts ? ", or sign in with --own-login" : "");
}

static bool protect(const char *name, struct error *error)
{
    AUTO_CONFIG *config = config_load(error);
    AUTO_BUF said = {0};
    if (!config || find_credential(config, name))
        return config;
    if (!capture_own_command(STRV("hermes-egress", "protect", name), &said, error))
        return false;
    for (struct bytes rest = buf_view(&said); rest.len;) {
        struct bytes line = bytes_cut(&rest, '\n');
        say("%.*s", BYTES_ARG(line));
    }
    return true;
}

static bool fail_without_key(const struct preset *preset, struct error *error)
{
    AUTO_STRING *advice = agent_keys_advice(preset);
    return fail(error, "%s has no key; %s", preset->settings.name, advice);
}

bool agent_keys_choose(const struct preset *preset, struct strvec *out, struct error *error)
{
    AUTO_STRVEC wanted = {0};
    list_wanted(preset, &wanted);
    if (!list_ready(preset, strvec_items(&wanted), out, error))
        return false;

    /* A login is preferred to a key that is billed by use, and `setup` does not take it. */
    bool lacks_login = wanted.count && string_is(*wanted.items, CODEX_VARIABLE) &&
                       !strv_has(strvec_items(out), BYTES(CODEX_VARIABLE)) && has_codex_login();
    if ((out->count && !lacks_login) || !wanted.count)
        return true;

    const char *found = find_on_host(strvec_items(&wanted));
    if (!found)
        return fail_without_key(preset, error);
    strvec_free(out);
    return protect(found, error) && list_ready(preset, strvec_items(&wanted), out, error) &&
           (out->count || fail(error,
                               "%s is here, but the daemon has no key for it; run `hermes-egress "
                               "restart` in this shell, or see `hermes-egress status`",
                               found));
}

char *agent_keys_guess(const struct preset *preset, const struct config *config)
{
    AUTO_STRVEC wanted = {0};
    list_wanted(preset, &wanted);
    for (strv name = strvec_items(&wanted); *name; name++)
        if (find_credential(config, *name))
            return string_copy(*name);
    return string_copy(wanted.count ? find_on_host(strvec_items(&wanted)) : "no key");
}

/* The first setup may find keys elsewhere, as in Bitwarden. */
bool agent_keys_check(const struct preset *preset, struct error *error)
{
    AUTO_CONFIG *config = first_run_ensure_config(error) ? config_load(error) : NULL;
    AUTO_STRING *guess = config ? agent_keys_guess(preset, config) : NULL;
    return guess || (config && fail_without_key(preset, error));
}
