/* `setup --from-bitwarden` and `--no-bitwarden`. */
#include "cli/setup/setup.h"
#include "config/hermes.h"
#include "state/folder.h"

static bool is_in_use(const struct config *config)
{
    for (size_t i = 0; i < config->credentials.count; i++)
        if (config->credentials.items[i].source.kind == SOURCE_BITWARDEN)
            return true;
    return false;
}

static bool hermes_uses_it(void)
{
    AUTO_HERMES_SETTINGS hermes = {0};
    struct error unreadable;
    return hermes_settings_load(&hermes, &unreadable) &&
           string_is(hermes_setting(&hermes, STRV("proxy", "credential_source")), "bitwarden");
}

bool setup_bitwarden_load(enum bitwarden_choice choice, bool is_first, struct sources *sources,
                          struct error *error)
{
    bool is_wanted = choice == BITWARDEN_AS_BEFORE
                         ? is_in_use(sources->config) || (is_first && hermes_uses_it())
                         : choice == BITWARDEN_USED;
    if (!is_wanted || bitwarden_load(&sources->bitwarden, sources->config, &sources->env, 0, error))
        return true;
    return choice == BITWARDEN_USED
               ? false
               : fail_in(error, "nothing was changed; `setup --no-bitwarden` does without it");
}

/* A source that names another variable keeps that name, and its other settings. */
static bool move_source(struct config_edit *edit, const struct credential *credential,
                        const char *from, const char *to, struct error *error)
{
    AUTO_ARENA arena = {0};
    AUTO_BUF name = {0};
    struct yaml_text *doc = &edit->doc;
    const struct yaml *root = yaml_parse(edit->before->text, doc->file, &arena, error);
    const struct yaml *source =
        yaml_get(yaml_get(yaml_get(root, "credentials"), credential->name), "source");
    if (!source || source->kind != YAML_MAP)
        return yaml_edit_set(doc, STRV("credentials", credential->name, "source"), to, error);

    yaml_write_scalar(bytes_of(credential->source.variables[0]), &name);
    return yaml_edit_set(doc, STRV("credentials", credential->name, "source", to),
                         buf_string(&name), error) &&
           yaml_edit_remove(doc, STRV("credentials", credential->name, "source", from), error);
}

static bool move_back(const struct sources *sources, const struct credential *credential,
                      struct config_edit *edit, struct error *error)
{
    struct found_variable found;
    if (!credential->optional &&
        !key_environment_find(&sources->env, credential->source.variables, &found))
        return fail(error, "without Bitwarden %s would have no key; add it to %s first",
                    credential->name, state_path(HERMES_DOTENV));
    return move_source(edit, credential, "bitwarden", "env", error);
}

bool setup_bitwarden_edit(enum bitwarden_choice choice, const struct sources *sources,
                          struct config_edit *edit, struct error *error)
{
    for (size_t i = 0; i < edit->before->credentials.count; i++) {
        const struct credential *credential = &edit->before->credentials.items[i];
        const struct source *source = &credential->source;
        struct found_variable found;
        if (choice == BITWARDEN_DROPPED && source->kind == SOURCE_BITWARDEN &&
            !move_back(sources, credential, edit, error))
            return false;
        if (choice == BITWARDEN_USED && source->kind == SOURCE_ENV &&
            variables_find(&sources->bitwarden.secrets, source->variables, &found) &&
            !move_source(edit, credential, "env", "bitwarden", error))
            return false;
    }
    return true;
}

const char *setup_bitwarden_outcome(enum bitwarden_choice choice, const struct sources *sources,
                                    const struct credential *credential)
{
    const struct source *source = &credential->source;
    struct found_variable found;
    if (choice == BITWARDEN_DROPPED && source->kind == SOURCE_BITWARDEN)
        return ", no longer from Bitwarden";
    if (choice != BITWARDEN_USED || source->kind != SOURCE_ENV)
        return "";
    return variables_find(&sources->bitwarden.secrets, source->variables, &found)
               ? ", now from Bitwarden"
               : ", which Bitwarden does not have, so its source stays";
}
