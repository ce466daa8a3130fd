/* Where a key comes from. */
#include "config/schema.h"
#include "config/values.h"

bool read_variable(struct reader *reader, const struct yaml *node, void *target)
{
    return read_text(reader, node, target) &&
           ((name_is_variable(bytes_of(node->text)) && value_shown(node->text) == node->text) ||
            schema_fail(reader, node, "`%s` is not a variable's name; write one like ACME_KEY",
                        value_shown(node->text)));
}

static bool read_env(struct reader *reader, const struct yaml *node, void *target)
{
    struct source *source = target;
    source->kind = SOURCE_ENV;
    return schema_strv(reader, node, read_variable, &source->variables) &&
           (*source->variables ||
            schema_fail(reader, node, "name a variable, as in {env: ACME_KEY}"));
}

static bool read_bitwarden_name(struct reader *reader, const struct yaml *node, void *target)
{
    struct source *source = target;
    source->kind = SOURCE_BITWARDEN;
    if (node->kind != YAML_TEXT)
        return schema_fail(reader, node, "name one secret, as in {bitwarden: ACME_KEY}");
    return read_texts(reader, node, &source->variables);
}

static bool read_file(struct reader *reader, const struct yaml *node, void *target)
{
    struct source *source = target;
    source->kind = SOURCE_FILE;
    return read_text(reader, node, &source->file);
}

static bool read_dotenv(struct reader *reader, const struct yaml *node, void *target)
{
    struct source *source = target;
    source->kind = SOURCE_DOTENV;
    return source->variables ? read_text(reader, node, &source->file)
                             : schema_fail(reader, node, "only a credential can have this source");
}

static bool read_login(struct reader *reader, const struct yaml *node, void *target)
{
    struct source *source = target;
    source->kind = SOURCE_LOGIN;
    return (source->variables && string_is(node->text, "codex")) ||
           schema_fail(reader, node, "the only login is a credential's {login: codex}");
}

bool read_words(struct reader *reader, const struct yaml *node, void *target)
{
    if (node->kind == YAML_LIST ? node->count == 0 : strchr(node->text, ' ') != NULL)
        return schema_fail(
            reader, node,
            "no shell runs this, so write each word as an item of a list, as in [gh, auth, token]");
    return read_texts(reader, node, target);
}

static bool read_command(struct reader *reader, const struct yaml *node, void *target)
{
    struct source *source = target;
    source->kind = SOURCE_COMMAND;
    return read_words(reader, node, &source->command);
}

static size_t count_kinds(const struct yaml *node)
{
    size_t count = 0;
    for (strv key = STRV("env", "file", "command", "bitwarden", "dotenv", "login"); *key; key++)
        count += yaml_get(node, *key) && yaml_get(node, *key)->kind != YAML_EMPTY;
    return count;
}

bool read_source(struct reader *reader, const struct yaml *node, void *target)
{
    static const struct setting settings[] = {
        {"env", read_env, 0},
        {"file", read_file, 0},
        {"dotenv", read_dotenv, 0},
        {"login", read_login, 0},
        {"command", read_command, 0},
        {"bitwarden", read_bitwarden_name, 0},
        {"profile", read_text, offsetof(struct source, profile)},
        {"refresh", read_duration, offsetof(struct source, refresh)},
        {"timeout", read_duration, offsetof(struct source, time_limit)},
        {0},
    };
    struct source *source = target;
    bool has_own_name = source->variables;
    if (has_own_name && strv_has(STRV("env", "bitwarden"), bytes_of(node->text))) {
        source->kind = string_is(node->text, "env") ? SOURCE_ENV : SOURCE_BITWARDEN;
        return true;
    }
    if (node->kind == YAML_MAP && !schema_map(reader, node, settings, source))
        return false;
    return count_kinds(node) == 1 ||
           schema_fail(reader, node,
                       "write one of %s{env: NAME}, {file: PATH}, "
                       "{command: [PROGRAM, ...]} or {bitwarden: NAME}",
                       has_own_name ? "env, bitwarden, {dotenv: PATH}, {login: codex}, " : "");
}
