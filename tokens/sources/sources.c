#include "tokens/sources/sources.h"

#include <stdlib.h>

#include "base/encoding.h"
#include "base/file.h"
#include "config/dotenv.h"
#include "state/folder.h"
#include "tokens/sources/program.h"

#define LARGEST_TEXT (4 * LONGEST_KEY)

void sources_open_lazily(struct sources *sources, const struct config *config,
                         const struct variables *shell)
{
    sources->config = config;
    sources->env.shell = shell;
}

static bool load_env(struct sources *sources, struct error *error)
{
    struct key_environment *env = &sources->env;
    if (!sources->has_env && !*sources->env_problem.text)
        sources->has_env = key_environment_load(env, env->shell, &sources->env_problem);
    if (!sources->has_env)
        *error = sources->env_problem;
    return sources->has_env;
}

bool sources_open(struct sources *sources, const struct config *config,
                  const struct variables *shell, struct error *error)
{
    sources_open_lazily(sources, config, shell);
    return load_env(sources, error);
}

void sources_free(struct sources *sources)
{
    key_environment_free(&sources->env);
    bitwarden_free(&sources->bitwarden);
    variables_free(&sources->last_dotenv);
}

static bool fetch_from_env(struct sources *sources, const struct source *source, struct key *key,
                           struct fetched *out, struct error *error)
{
    struct found_variable found;
    if (!key_environment_find(&sources->env, source->variables, &found))
        return fail(
            error, "%s is set neither in %s nor in the environment of `start`; add it to that file",
            source->variables[0], state_path(HERMES_DOTENV));

    key->origin =
        string_format("%s in %s", found.name,
                      found.in_dotenv ? state_path(HERMES_DOTENV) : "the environment of `start`");
    out->siblings = found.in_dotenv ? &sources->env.dotenv : sources->env.shell;
    buf_add(&out->text, found.value);
    return true;
}

static bool read_within(const char *path, millis patience, struct key *key, struct buf *out,
                        struct error *error)
{
    AUTO_BUF file = GUARDED_BUF;
    free(key->file);
    free(key->origin);
    key->file = string_copy(path);
    key->origin = string_copy(path);
    key->file_stamp = file_stamp(path);
    if (!file_read_within(path, LARGEST_TEXT, patience, &file, error))
        return false;
    text_normalize(buf_view(&file), out);
    return true;
}

bool source_read_file(const char *path, struct key *key, struct buf *out, struct error *error)
{
    return read_within(path, 0, key, out, error);
}

static bool fetch_from_file(struct sources *sources, const struct source *source, struct key *key,
                            struct fetched *out, struct error *error)
{
    AUTO_STRING *path = config_resolve_path(sources->config, source->file);
    return read_within(path, source->time_limit, key, &out->text, error);
}

static bool fetch_from_dotenv(struct sources *sources, const struct source *source, struct key *key,
                              struct fetched *out, struct error *error)
{
    AUTO_BUF text = GUARDED_BUF;
    AUTO_STRING *path = config_resolve_path(sources->config, source->file);
    struct found_variable found;
    variables_free(&sources->last_dotenv);
    if (!read_within(path, source->time_limit, key, &text, error) ||
        !dotenv_parse(buf_view(&text), &(struct variables){0}, &sources->last_dotenv, error))
        return false;
    if (!variables_find(&sources->last_dotenv, source->variables, &found))
        return fail(error, "%s is not set in %s", source->variables[0], path);

    free(key->origin);
    key->origin = string_format("%s in %s", found.name, path);
    out->siblings = &sources->last_dotenv;
    buf_add(&out->text, found.value);
    return true;
}

char *source_login_path(struct bytes codex_home)
{
    AUTO_STRING *written = bytes_copy(codex_home.len ? codex_home : BYTES("~/.codex"));
    AUTO_STRING *folder = path_resolve(written, NULL);
    return path_join(folder, "auth.json");
}

static bool fetch_from_login(struct sources *sources, const struct source *source, struct key *key,
                             struct fetched *out, struct error *error)
{
    struct bytes home = NO_BYTES;
    variables_get(sources->env.shell, BYTES(CODEX_HOME_VARIABLE), &home);
    AUTO_STRING *path = source_login_path(home);
    return read_within(path, source->time_limit, key, &out->text, error) ||
           fail_in(error, "run `codex login`");
}

void source_command_line(const struct config *config, const struct source *source,
                         struct strvec *out)
{
    for (strv word = source->command; word && *word; word++) {
        bool is_program = word == source->command;
        bool is_path =
            is_program ? strchr(*word, '/') != NULL : bytes_starts(bytes_of(*word), "~/");
        AUTO_STRING *path = is_path      ? config_resolve_path(config, *word)
                            : is_program ? process_find(*word)
                                         : NULL;
        STRVEC_ADD(out, path ? path : *word);
    }
}

static bool fetch_from_command(struct sources *sources, const struct source *source,
                               struct key *key, struct fetched *out, struct error *error)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC environment = {0};
    AUTO_STRING *folder = path_folder(sources->config->file);
    source_command_line(sources->config, source, &argv);
    key_environment_export(&sources->env, &environment);

    key->origin = string_format("the output of %s", source->command[0]);
    struct child child = {strvec_items(&argv), .environment = strvec_items(&environment),
                          folder_exists(folder) ? folder : NULL};
    return program_read(&child, source->time_limit, LARGEST_TEXT, &out->text, error);
}

static bool fetch_from_bitwarden(struct sources *sources, const struct source *source,
                                 struct key *key, struct fetched *out, struct error *error)
{
    struct found_variable found;
    if (!bitwarden_load(&sources->bitwarden, sources->config, &sources->env, source->time_limit,
                        error) ||
        !bitwarden_find(&sources->bitwarden, source->variables, &found, error))
        return false;

    key->origin = string_format("%s in Bitwarden", found.name);
    out->siblings = &sources->bitwarden.secrets;
    buf_add(&out->text, found.value);
    return true;
}

bool source_fetch(struct sources *sources, const struct source *source, struct key *key,
                  struct fetched *out, struct error *error)
{
    static bool (*const fetchers[])(struct sources *, const struct source *, struct key *,
                                    struct fetched *, struct error *) = {
        [SOURCE_ENV] = fetch_from_env,         [SOURCE_FILE] = fetch_from_file,
        [SOURCE_COMMAND] = fetch_from_command, [SOURCE_BITWARDEN] = fetch_from_bitwarden,
        [SOURCE_DOTENV] = fetch_from_dotenv,   [SOURCE_LOGIN] = fetch_from_login,
    };
    bool is_ready = source->file || source->kind == SOURCE_LOGIN || load_env(sources, error);
    key->dotenv_stamp = sources->env.dotenv_stamp;
    return is_ready && fetchers[source->kind](sources, source, key, out, error);
}
