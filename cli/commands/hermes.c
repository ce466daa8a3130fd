/* `hermes enable` and `hermes disable`. What enable changes in a profile is noted in that profile's
 * state, for disable. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/json.h"
#include "base/platform.h"
#include "base/say.h"
#include "cli/commands/commands.h"
#include "cli/common/daemon.h"
#include "cli/hermes/gateway.h"
#include "cli/hermes/needs.h"
#include "cli/output/terminal.h"
#include "cli/setup/setup.h"
#include "config/dotenv.h"
#include "sandbox-glue/backends/docker.h"
#include "sandbox-glue/docker_wrapper/refusals.h"
#include "sandbox-glue/docker_wrapper/wrapper.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"
#include "state/sandbox_spec.h"

#define STATE_VARIABLE "HERMES_EGRESS_HOME"

/* Each setting that enable changed, with its earlier value. `home` is whose they are, and `others`
 * has the homes of the profiles that were enabled along with that one. */
struct changes {
    char *path;
    cJSON *json;
};

#define AUTO_CHANGES CLEANUP(changes_free) struct changes

/* Profiles may share a state folder, in which all but the first have a file under their name. */
static struct changes changes_load(const struct hermes_profile *profile)
{
    struct changes changes = {
        string_format("%s/hermes-%s.json", state_path(STATE_FOLDER), profile->name), NULL};
    AUTO_JSON *first = json_load(state_path(STATE_HERMES));
    const char *owner = json_text(first, "home");
    if (!file_exists(changes.path) && (!owner || string_is(owner, profile->home))) {
        free(changes.path);
        changes.path = string_copy(state_path(STATE_HERMES));
    }
    if (!(changes.json = json_load(changes.path)))
        changes.json = must(cJSON_CreateObject());
    json_add_text(changes.json, "home", profile->home);
    return changes;
}

static bool changes_add(struct changes *changes, const char *name, const char *before,
                        struct error *error)
{
    json_add_text(changes->json, name, before);
    return json_save(changes->path, changes->json, error);
}

static void changes_free(struct changes *changes)
{
    release_string(&changes->path);
    json_release(&changes->json);
}

/* With a NULL value, removes the key. */
static bool edit_hermes_config(const struct need *need, const char *value, struct error *error)
{
    const char *path = state_path(HERMES_CONFIG);
    strv keys = STRV(need->section, need->key);
    AUTO_BUF file = {.care = BUF_WIPED};
    AUTO_BUF saved = {.care = BUF_WIPED};
    AUTO_ARENA arena = {0};
    struct yaml_text doc = {path, {.care = BUF_WIPED}};
    if (!file_read_optional(path, MIB, &file, error))
        return false;

    text_normalize(buf_view(&file), &doc.text);
    bool edited =
        value ? yaml_edit_set(&doc, keys, value, error) : yaml_edit_remove(&doc, keys, error);

    /* Hermes takes a section that is there for a map. */
    const struct yaml *root = edited ? yaml_parse(buf_view(&doc.text), path, &arena, error) : NULL;
    const struct yaml *section = yaml_get(root, need->section);
    edited =
        root && (!section || section->first || yaml_edit_remove(&doc, STRV(need->section), error));

    text_restore(buf_view(&doc.text), buf_view(&file), &saved);
    buf_free(&doc.text);
    struct stat status;
    mode_t mode = stat(path, &status) == 0 ? status.st_mode & 0777 : 0600;
    return edited && file_replace(path, buf_view(&saved), mode, error);
}

/* Without consent, tells the user what to do. */
static bool seek_consent(const char *problem, const char *name, const char *value, const char *file,
                         bool *agrees, struct error *error)
{
    AUTO_STRING *question = string_format("%s. Set %s to %s?", problem, name, value);
    if (!*agrees && terminal_is_interactive() && !ask_yes_no(question, true, agrees, error))
        return false;
    if (!*agrees)
        say("%s. Set %s to %s in %s, or run this again with --yes", problem, name, value, file);
    return true;
}

/* What the managed config sets, the profile's own cannot change. */
static bool meet(const struct need *need, const struct hermes_profile *profile, bool agrees,
                 struct changes *changes, struct error *error)
{
    strv path = STRV(need->section, need->key);
    const char *value = hermes_setting(&profile->own.config, path);
    AUTO_STRING *name = string_format("%s.%s", need->section, need->key);
    if (need_is_met(need, value) || hermes_setting(&profile->managed.config, path))
        return true;
    if (!seek_consent(need->problem, name, need->value, state_path(HERMES_CONFIG), &agrees, error))
        return false;
    if (!agrees)
        return true;

    if (!changes_add(changes, name, value, error) || !edit_hermes_config(need, need->value, error))
        return false;
    printf("Set %s to %s in %s.\n", name, need->value, state_path(HERMES_CONFIG));
    return true;
}

/* The one beside this program, or else a link in the state. */
static char *find_wrapper(struct error *error)
{
    AUTO_STRING *program = must(platform_own_path());
    AUTO_STRING *folder = path_folder(program);
    char *path = path_join(folder, WRAPPER_NAME);
    if (access(path, X_OK) == 0)
        return path;

    free(path);
    path = path_join(state_path(STATE_FOLDER), WRAPPER_NAME);
    unlink(path);
    if (symlink(program, path) != 0) {
        error_set_errno(error, "cannot make %s", path);
        release_string(&path);
    }
    return path;
}

static bool set_variable(const struct variables *dotenv, const char *name, const char *value,
                         struct changes *changes, struct error *error)
{
    struct bytes old = NO_BYTES, wanted = bytes_of(value);
    variables_get(dotenv, bytes_of(name), &old);
    AUTO_STRING *before = old.len && !bytes_ends(old, WRAPPER_NAME) ? bytes_copy(old) : NULL;
    if ((!json_get(changes->json, name) && !changes_add(changes, name, before, error)) ||
        !dotenv_save(state_path(HERMES_DOTENV), name, &wanted, error))
        return false;
    printf("Set %s to %s in %s.\n", name, value, state_path(HERMES_DOTENV));
    return true;
}

static bool meet_backend_variable(const struct variables *dotenv, bool agrees,
                                  struct changes *changes, struct error *error)
{
    return !names_other_backend(dotenv) ||
           (seek_consent(BACKEND_PROBLEM, BACKEND_VARIABLE, "docker", state_path(HERMES_DOTENV),
                         &agrees, error) &&
            (!agrees || set_variable(dotenv, BACKEND_VARIABLE, "docker", changes, error)));
}

/* The engine that Hermes was told to use becomes the one behind the wrapper. */
static bool adopt_engine(const struct hermes_profile *profile, struct error *error)
{
    struct bytes engine = profile_variable(profile, ENGINE_VARIABLE);
    if (bytes_ends(engine, WRAPPER_NAME))
        return true;

    /* Hermes passes over anything but a program's path. */
    AUTO_STRING *path = bytes_copy(engine);
    if (*path != '/' || access(path, X_OK) != 0 || folder_exists(path))
        return true;

    AUTO_EDIT edit = NO_EDIT;
    AUTO_BUF value = {0};
    yaml_write_scalar(engine, &value);
    return config_edit_begin(&edit, error) &&
           (edit.before->sandbox.engine ||
            (yaml_edit_set(&edit.doc, STRV("sandbox", "engine"), buf_string(&value), error) &&
             daemon_apply(&edit, error)));
}

/* Changes the files of the profile that state_path() goes by, as far as the user agrees. */
static bool enable_profile(const struct hermes_profile *profile, bool agrees, struct error *error)
{
    const struct variables *dotenv = &profile->own.dotenv;
    if ((!file_exists(state_path(STATE_CONFIG)) && !setup_unasked(error)) ||
        !adopt_engine(profile, error))
        return false;

    AUTO_CHANGES changes = changes_load(profile);
    for (const struct need *need = hermes_needs; need->section; need++)
        if (!meet(need, profile, agrees, &changes, error))
            return false;
    if (!meet_backend_variable(dotenv, agrees, &changes, error))
        return false;

    AUTO_STRING *wrapper = find_wrapper(error);
    return wrapper && set_variable(dotenv, ENGINE_VARIABLE, wrapper, &changes, error) &&
           (!getenv(STATE_VARIABLE) ||
            set_variable(dotenv, STATE_VARIABLE, state_path(STATE_FOLDER), &changes, error));
}

static bool was_enabled(const struct hermes_profile *profile)
{
    profile_enter(profile);
    AUTO_CHANGES changes = changes_load(profile);
    profile_leave(profile);
    return file_exists(changes.path);
}

static bool note_other(const struct hermes_profile *current, const struct hermes_profile *other,
                       struct error *error)
{
    AUTO_CHANGES changes = changes_load(current);
    AUTO_STRVEC others = {0};
    json_strvec(changes.json, "others", &others);
    strvec_add_once(&others, bytes_of(other->home));
    json_add_strv(changes.json, "others", strvec_items(&others));
    return json_save(changes.path, changes.json, error);
}

/* Enables another profile along with the current one, if it needs that and the user agrees. */
static bool enable_other(const struct hermes_profile *current, const struct hermes_profile *other,
                         bool agrees, struct error *error)
{
    struct error problem;
    if (!other->tie || profile_check_own(other, &problem) ||
        !profile_check_managed(other, &problem))
        return true;

    AUTO_STRING *question = string_format(
        "The profile %s is not protected, and counts because %s. Run its commands in Docker, "
        "behind the proxy, too?",
        other->name, other->tie);
    if (!agrees && terminal_is_interactive() && !ask_yes_no(question, true, &agrees, error))
        return false;
    if (!agrees)
        return true;

    if (!was_enabled(other) && !note_other(current, other, error))
        return false;

    profile_enter(other);
    bool is_enabled = enable_profile(other, true, error);
    profile_leave(other);
    return is_enabled || fail_in(error, "the profile %s", other->name);
}

/* Brings up to date what `doctor` reads in the state that the profile's wrapper uses. */
static bool start_afresh(const struct hermes_profile *profile, const struct hermes_profile *before,
                         struct error *error)
{
    struct error problem;
    bool was_protected =
        profile_check_own(before, &problem) && string_is(before->state, profile->state);
    profile_enter(profile);
    refusals_dismiss();
    bool is_noted = was_protected || !profile_names_wrapper(profile) ||
                    gateway_note_outdated(profile->home, profile->gateway, error);
    if (gateway_is_outdated(profile->home, profile->gateway))
        printf("The gateway of the profile %s is running with its old settings; run `hermes "
               "gateway restart`.\n",
               profile->name);
    profile_leave(profile);
    return is_noted;
}

/* Says what keeps a profile from the proxy, if anything does. */
static bool is_protected(const struct hermes_profile *profile, bool is_current)
{
    struct error problem;
    if (!profile_check_managed(profile, &problem))
        say("%s", problem.text);
    else if (profile_check_own(profile, &problem))
        return true;
    else if (!is_current)
        say("The profile %s stays unprotected: %s. Run this again with --yes to protect it too. It "
            "counts because %s",
            profile->name, problem.text, profile->tie);
    return false;
}

static void describe_protection(const struct hermes_profiles *profiles)
{
    size_t tied = 0;
    struct error problem;
    puts("From its next start, Hermes' containers get tokens, and no network but the proxy.");
    PROFILE_EACH (profile, profiles) {
        tied += profile->tie != NULL;
        if (!profile->tie && !profile_check_own(profile, &problem))
            printf("The profile %s shares no gateway with this one, and stays unprotected.\n",
                   profile->name);
    }
    if (tied > 1)
        puts(
            "In a gateway that serves several profiles, all their containers get the keys and the\n"
            "policy of the profile that started it.");
    puts(
        "\nWhat stays on the host, with the real keys and outside the proxy: Hermes itself, its\n"
        "model calls, and the tools that it does not run in a container (web search, MCP servers,\n"
        "messaging, and the browser unless its desktop runs in the container). Credential files\n"
        "that a skill has Hermes mount are real too.");
}

static bool enable(const struct arguments *arguments, UNUSED const char *operand,
                   struct error *error)
{
    bool agrees = flag_given(arguments, "--yes");
    AUTO_VARIABLES shell = {0};
    AUTO_HERMES_PROFILES before = {0};
    variables_add_environment(&shell, (strv)environ);
    if (!hermes_profiles_load(&before, &shell, error) ||
        !enable_profile(before.items, agrees, error))
        return false;
    for (size_t i = 1; i < before.count; i++)
        if (!enable_other(before.items, &before.items[i], agrees, error))
            return false;

    /* The verdict is on the files as they now are, as `doctor`'s is. */
    AUTO_HERMES_PROFILES after = {0};
    bool is_complete = true;
    if (!hermes_profiles_load(&after, &shell, error))
        return false;
    for (size_t i = 0; i < size_min(before.count, after.count); i++) {
        if (!after.items[i].tie)
            continue;
        if (!start_afresh(&after.items[i], &before.items[i], error))
            return false;
        is_complete &= is_protected(&after.items[i], i == 0);
    }
    if (!is_complete)
        return fail(error, "Hermes is not protected until that is done");
    describe_protection(&after);
    return true;
}

/* Without the wrapper, Hermes would reuse them, and find no network in them. */
static bool remove_containers(struct error *error)
{
    AUTO_STRVEC all = {0};
    sandbox_folders(&all);
    for (strv name = strvec_items(&all); *name; name++) {
        AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(*name);
        if (!spec->is_wrapped)
            continue;
        if (!named_ops.remove(*name, spec, false, error))
            return false;
        printf("Removed the container %s; the folders that Hermes keeps for it stay.\n", *name);
    }
    return true;
}

static bool restore_variable(const cJSON *changes, const char *name, struct error *error)
{
    struct bytes before = bytes_of(json_text(changes, name));
    return dotenv_save(state_path(HERMES_DOTENV), name, before.len ? &before : NULL, error);
}

/* Undoes enable_profile(). What the user has changed since then is theirs, and stays. */
static bool disable_profile(const struct hermes_profile *profile, struct error *error)
{
    const struct variables *dotenv = &profile->own.dotenv;
    AUTO_CHANGES changes = changes_load(profile);
    const cJSON *before = changes.json;
    struct bytes engine = NO_BYTES;
    variables_get(dotenv, BYTES(ENGINE_VARIABLE), &engine);
    if (!remove_containers(error) ||
        (bytes_ends(engine, WRAPPER_NAME) && !restore_variable(before, ENGINE_VARIABLE, error)) ||
        (json_get(before, BACKEND_VARIABLE) && !names_other_backend(dotenv) &&
         !restore_variable(before, BACKEND_VARIABLE, error)) ||
        (json_get(before, STATE_VARIABLE) && !restore_variable(before, STATE_VARIABLE, error)))
        return false;

    for (const struct need *need = hermes_needs; need->section; need++) {
        AUTO_STRING *name = string_format("%s.%s", need->section, need->key);
        const char *value = hermes_setting(&profile->own.config, STRV(need->section, need->key));
        if (!json_get(before, name) || !string_is(value, need->value))
            continue;
        if (!edit_hermes_config(need, json_text(before, name), error))
            return false;
        printf("Put %s back as it was in %s.\n", name, state_path(HERMES_CONFIG));
    }

    unlink(changes.path);
    unlink(state_path(STATE_REFUSAL));
    refusals_dismiss();
    wrapper_forget_home();
    return true;
}

static bool disable_other(const struct hermes_profile *other, strv enabled_along,
                          struct error *error)
{
    if (!strv_has(enabled_along, bytes_of(other->home))) {
        if (other->tie && profile_names_wrapper(other))
            printf("The profile %s stays enabled, but is not protected in a gateway that this one "
                   "starts.\n",
                   other->name);
        return true;
    }
    profile_enter(other);
    bool is_disabled = disable_profile(other, error);
    profile_leave(other);
    return is_disabled || fail_in(error, "the profile %s", other->name);
}

static bool disable(UNUSED const struct arguments *arguments, UNUSED const char *operand,
                    struct error *error)
{
    AUTO_VARIABLES shell = {0};
    AUTO_HERMES_PROFILES profiles = {.skips_broken = true};
    AUTO_STRVEC others = {0};
    variables_add_environment(&shell, (strv)environ);
    if (!hermes_profiles_load(&profiles, &shell, error))
        return false;

    const struct hermes_profile *current = profiles.items;
    AUTO_CHANGES changes = changes_load(current);
    json_strvec(changes.json, "others", &others);
    for (size_t i = 1; i < profiles.count; i++)
        if (!disable_other(&profiles.items[i], strvec_items(&others), error))
            return false;
    if (!disable_profile(current, error))
        return false;

    struct bytes managed = NO_BYTES;
    variables_get(&current->managed.dotenv, BYTES(ENGINE_VARIABLE), &managed);
    if (bytes_ends(managed, WRAPPER_NAME))
        return fail(error,
                    "Hermes still uses hermes-egress, as %s sets " ENGINE_VARIABLE
                    "; have its owner remove that line",
                    current->managed.dotenv_path);
    puts("From its next start, Hermes does not use hermes-egress.");
    return true;
}

static bool hermes(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    static const struct action actions[] = {
        {"enable", "enable [--yes]", 0, enable},
        {"disable", "disable", 0, disable},
        {0},
    };
    const struct action *action = action_find(arguments, actions, error);
    return action && action->run(arguments, NULL, error);
}

const struct command hermes_command = {
    "hermes",
    "enable | disable",
    "Put an unmodified Hermes' containers behind the proxy, or undo that",
    "hermes-egress hermes enable",
    (const struct flag[]){
        {"--yes", "-y", NULL, "change Hermes' settings, and its other profiles', without asking"},
        {0},
    },
    .least_operands = 1,
    .most_operands = 1,
    .run = hermes,
};
