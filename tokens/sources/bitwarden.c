#include "tokens/sources/bitwarden.h"

#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/json.h"
#include "config/hermes.h"
#include "state/folder.h"
#include "tokens/sources/program.h"

#ifdef __aarch64__
#define TOOL_TARGET "linux-arm64"
#else
#define TOOL_TARGET "linux-x64"
#endif

static char *own_copy(void)
{
    return path_join(state_path(HERMES_FOLDER), "bin/bws");
}

static char *tools_folder(const struct key_environment *env)
{
    struct found_variable found;
    AUTO_STRING *chosen = key_environment_find(env, STRV("HERMES_RUNTIME_DIR"), &found)
                              ? bytes_copy(found.value)
                              : NULL;
    AUTO_STRING *root = hermes_root(state_path(HERMES_FOLDER));
    return chosen ? path_resolve(chosen, NULL) : path_join(root, "tools");
}

void bitwarden_places(const struct key_environment *env, struct strvec *out)
{
    AUTO_STRING *own = own_copy();
    AUTO_STRING *tools = tools_folder(env);
    STRVEC_ADD(out, own, tools);
}

/* Hermes 0.19 prefers the copy in its `bin` to the one in PATH. Later releases prefer PATH, and
 * install theirs among their tools, in a folder for each version. */
char *bitwarden_program(const struct key_environment *env)
{
    AUTO_STRING *own = own_copy();
    AUTO_STRING *in_path = process_find("bws");
    AUTO_STRING *folder = tools_folder(env);
    AUTO_STRVEC tools = {0};
    AUTO_STRVEC candidates = {0};
    STRVEC_ADD(&candidates, own, in_path);
    folder_list(folder, &tools);
    for (size_t i = tools.count; i-- > 0;) {
        struct bytes name = bytes_of(path_name(tools.items[i]));
        if (bytes_starts(name, "bws-") && bytes_ends(name, "-" TOOL_TARGET))
            strvec_printf(&candidates, "%s/bws", tools.items[i]);
    }

    for (strv path = strvec_items(&candidates); *path; path++)
        if (access(*path, X_OK) == 0 && !folder_exists(*path))
            return string_copy(*path);
    return NULL;
}

static const char *setting(const char *ours, const struct hermes_settings *hermes, const char *key)
{
    return ours ? ours : hermes_setting(hermes, STRV("secrets", "bitwarden", key));
}

static bool list_secrets(const struct bitwarden_settings *settings,
                         const struct key_environment *env, millis time_limit, struct buf *out,
                         struct error *error)
{
    AUTO_STRING *program = bitwarden_program(env);
    const char *variable =
        settings->access_token_env ? settings->access_token_env : BITWARDEN_TOKEN_VARIABLE;
    struct found_variable token;
    if (!settings->project_id || !is_alnum(*settings->project_id))
        return fail(error,
                    "no project is named; set bitwarden.project_id in egress.yaml, or "
                    "secrets.bitwarden.project_id in %s",
                    state_path(HERMES_CONFIG));
    if (!key_environment_find(env, STRV(variable), &token))
        return fail(error,
                    "its access token, %s, is set neither in %s nor in the environment; add it to "
                    "that file",
                    variable, state_path(HERMES_DOTENV));
    if (!program)
        return fail(error, "its client `bws` is not in PATH, and Hermes has no copy; install it");

    AUTO_STRVEC environment = {0};
    key_environment_export(env, &environment);
    strvec_set(&environment, BYTES(BITWARDEN_TOKEN_VARIABLE), token.value);
    strvec_set(&environment, BYTES("NO_COLOR"), BYTES("1"));
    if (settings->server_url)
        strvec_set(&environment, BYTES("BWS_SERVER_URL"), bytes_of(settings->server_url));

    struct child child = {STRV(program, "secret", "list", settings->project_id, "--output", "json"),
                          .environment = strvec_items(&environment)};
    return program_read(&child, time_limit, 16 * MIB, out, error);
}

static bool read_secrets(struct bitwarden *bitwarden, struct bytes output, struct error *error)
{
    AUTO_JSON *list = json_parse(output);
    if (bytes_trim(output).len == 0)
        return fail(error, "bws printed nothing, as it does for an access token that belongs to no "
                           "organization; check the token");
    if (!cJSON_IsArray(list))
        return fail(error, "bws did not print a list of secrets in JSON; check its version");

    JSON_EACH (secret, list) {
        struct bytes name = bytes_of(json_text(secret, "key")), earlier;
        struct bytes value = bytes_of(json_text(secret, "value"));
        if (variables_get(&bitwarden->secrets, name, &earlier) && !bytes_equal(earlier, value))
            strvec_add_once(&bitwarden->ambiguous, name);
        variables_add(&bitwarden->secrets, name, value);
    }
    return true;
}

static bool ask(struct bitwarden *bitwarden, const struct bitwarden_settings *ours,
                const struct key_environment *env, millis time_limit, struct error *error)
{
    AUTO_HERMES_SETTINGS hermes = {0};
    AUTO_BUF output = GUARDED_BUF;
    if (!hermes_settings_load(&hermes, error))
        return false;

    struct bitwarden_settings settings = {
        setting(ours->project_id, &hermes, "project_id"),
        setting(ours->server_url, &hermes, "server_url"),
        setting(ours->access_token_env, &hermes, "access_token_env"),
    };
    return list_secrets(&settings, env, time_limit, &output, error) &&
           read_secrets(bitwarden, buf_view(&output), error);
}

bool bitwarden_load(struct bitwarden *bitwarden, const struct config *config,
                    const struct key_environment *env, millis time_limit, struct error *error)
{
    if (bitwarden->state == BITWARDEN_UNASKED)
        bitwarden->state = ask(bitwarden, &config->bitwarden, env, time_limit, &bitwarden->failure)
                               ? BITWARDEN_LOADED
                               : BITWARDEN_FAILED;
    return bitwarden->state == BITWARDEN_LOADED ||
           fail(error, "Bitwarden: %s", bitwarden->failure.text);
}

bool bitwarden_find(const struct bitwarden *bitwarden, strv wanted, struct found_variable *out,
                    struct error *error)
{
    out->in_dotenv = false;
    if (!variables_find(&bitwarden->secrets, wanted, out))
        return fail(error,
                    "the Bitwarden project has no secret named %s; add it there, or run "
                    "`hermes-egress setup --no-bitwarden`",
                    wanted[0]);
    return !strv_has(strvec_items(&bitwarden->ambiguous), bytes_of(out->name)) ||
           fail(error,
                "the Bitwarden project has several secrets named %s, with different values; keep "
                "one",
                out->name);
}

void bitwarden_free(struct bitwarden *bitwarden)
{
    variables_free(&bitwarden->secrets);
    strvec_free(&bitwarden->ambiguous);
}
