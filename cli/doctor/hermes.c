/* What `doctor` checks of Hermes: each profile that a gateway may serve along with the current one.
 */
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "base/json.h"
#include "cli/doctor/doctor.h"
#include "cli/hermes/gateway.h"
#include "cli/hermes/needs.h"
#include "sandbox-glue/docker_wrapper/refusals.h"
#include "sandbox-glue/docker_wrapper/wrapper.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"
#include "state/sandbox_spec.h"

#define ENABLE "`hermes-egress hermes enable`"

static bool check_settings(const struct hermes_profile *profile, bool is_current,
                           struct error *error)
{
    struct error problem;
    if (!profile_check_managed(profile, error))
        return false;
    if (!profile_check_own(profile, &problem))
        return is_current ? fail(error, "%s; run " ENABLE, problem.text)
                          : fail(error, "%s; run " ENABLE ". The profile counts because %s",
                                 problem.text, profile->tie);
    return !gateway_is_outdated(profile->home, profile->gateway) ||
           fail(error, "its gateway has been running since before " ENABLE
                       ", with the settings of that time; run `hermes gateway restart`");
}

/* What Hermes would expand, or take from a folder of its own, cannot be judged from here. */
static bool is_literal(const struct yaml *item)
{
    return item->kind == YAML_TEXT && *item->text != '.' && !strstr(item->text, "${");
}

/* As JSON. A setting in config.yaml overrides the variable, whose value is JSON already. What is
 * not a literal text in the setting becomes null. */
static cJSON *terminal_setting(const struct hermes_profile *profile, const char *key,
                               const char *variable)
{
    const struct yaml *node = hermes_node(&profile->managed.config, STRV("terminal", key));
    node = node ? node : hermes_node(&profile->own.config, STRV("terminal", key));
    if (!node)
        return json_parse(profile_variable(profile, variable));

    cJSON *items = must(cJSON_CreateObject());
    YAML_EACH (item, node)
        cJSON_AddItemToObject(
            items, item->key ? item->key->text : "",
            must(is_literal(item) ? cJSON_CreateString(item->text) : cJSON_CreateNull()));
    return items;
}

/* The flags that its settings add to Hermes' `run`. */
static void list_flags(const struct hermes_profile *profile, struct strvec *flags)
{
    AUTO_JSON *volumes = terminal_setting(profile, "docker_volumes", "TERMINAL_DOCKER_VOLUMES");
    JSON_EACH (volume, volumes)
        if (cJSON_IsString(volume) && strchr(volume->valuestring, ':'))
            STRVEC_ADD(flags, "-v", volume->valuestring);

    AUTO_JSON *variables = terminal_setting(profile, "docker_env", "TERMINAL_DOCKER_ENV");
    JSON_EACH (variable, variables)
        if (cJSON_IsString(variable) && variable->string && *variable->string)
            strvec_printf(flags, "--env=%s=%s", variable->string, variable->valuestring);

    AUTO_JSON *words = terminal_setting(profile, "docker_extra_args", "TERMINAL_DOCKER_EXTRA_ARGS");
    AUTO_STRVEC extra = {0};
    JSON_EACH (word, words) {
        if (!cJSON_IsString(word))
            return;
        STRVEC_ADD(&extra, word->valuestring);
    }
    strvec_add_all(flags, strvec_items(&extra));
}

/* `minutes` is its age. It may name a file that a sandbox made, so only plain ASCII is kept. */
static bool read_refusal(const char *path, struct buf *text, long long *minutes)
{
    struct error unreadable;
    struct stat status;
    if (stat(path, &status) != 0 || !file_read(path, MIB, text, &unreadable))
        return false;
    for (size_t i = 0; i < buf_len(text); i++)
        if (text->data[i] != ' ' && !is_visible((unsigned char)text->data[i]))
            text->data[i] = '?';
    *minutes = (long long)(time(NULL) - status.st_mtime) / 60;
    return true;
}

/* A gateway that this profile starts makes the containers of all that it serves, by this profile's
 * rules. */
static bool check_containers(const struct hermes_profiles *profiles,
                             const struct hermes_profile *starter, struct error *error)
{
    PROFILE_EACH (served, profiles) {
        AUTO_STRVEC flags = {0};
        if (served != starter && !(served->shares_gateway && starter->shares_gateway))
            continue;
        list_flags(served, &flags);
        if (!wrapper_would_run(strvec_items(&flags), error))
            return served == starter
                       ? fail_in(error, "it would refuse to make a container")
                       : fail_in(error,
                                 "in a gateway that this profile starts, it would refuse "
                                 "to make a container for the profile %s",
                                 served->name);
    }
    return true;
}

static bool check_calls(const struct hermes_profiles *profiles,
                        const struct hermes_profile *profile, struct error *error)
{
    AUTO_STRVEC kept = {0};
    AUTO_BUF text = {0};
    long long minutes;
    if (!check_containers(profiles, profile, error))
        return false;

    refusals_list(&kept);
    for (strv path = strvec_items(&kept); *path; path++)
        if (read_refusal(*path, &text, &minutes))
            return fail(
                error,
                "it refused one %lld min ago, and none like it has succeeded since: %.700s. "
                "Once that is mended, have Hermes try again, or run " ENABLE,
                minutes, buf_string(&text));
    return true;
}

static void recall_last_refusal(void)
{
    AUTO_BUF text = {0};
    long long minutes;
    if (read_refusal(state_path(STATE_REFUSAL), &text, &minutes))
        doctor_remark("the last call that the wrapper refused, %lld min ago: %s", minutes,
                      buf_string(&text));
}

static void recall_left_out(void)
{
    struct error invalid;
    AUTO_CONFIG *config = config_load_or_empty(&invalid);
    AUTO_STRVEC sandboxes = {0};
    AUTO_STRVEC recalled = {0};
    sandbox_folders(&sandboxes);
    for (strv sandbox = strvec_items(&sandboxes); config && *sandbox; sandbox++) {
        AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(*sandbox);
        for (strv entry = strvec_items(&spec->left_out); *entry; entry++) {
            struct bytes notice = bytes_of(*entry), name = bytes_cut(&notice, '=');
            if (config_credential(config, name) || strv_has(config->sandbox.exposed, name) ||
                strv_has(strvec_items(&recalled), name))
                continue;
            strvec_add(&recalled, name);
            doctor_remark("%s", notice.ptr);
        }
    }
}

static void check_profile(const struct hermes_profiles *profiles,
                          const struct hermes_profile *profile)
{
    bool is_current = profile == profiles->items;
    struct error error;
    AUTO_STRING *whose =
        is_current ? string_copy("") : string_format(", in the profile %s", profile->name);
    AUTO_STRING *routed = string_format("Hermes' containers go through the proxy%s", whose);
    AUTO_STRING *accepted = string_format("the wrapper accepts Hermes' calls%s", whose);
    if (is_current && !string_is(profile->state, state_path(STATE_FOLDER)))
        doctor_remark("Hermes uses the state in %s; to check all of that, run this with "
                      "HERMES_EGRESS_HOME set to it",
                      profile->state);

    profile_enter(profile);
    doctor_note(check_settings(profile, is_current, &error), routed, &error);
    if (profile_names_wrapper(profile) &&
        doctor_note(check_calls(profiles, profile, &error), accepted, &error))
        recall_last_refusal();
    recall_left_out();
    profile_leave(profile);
}

bool doctor_check_hermes(const struct variables *shell)
{
    AUTO_HERMES_PROFILES profiles = {0};
    struct error error;
    if (!hermes_profiles_load(&profiles, shell, &error))
        return doctor_note(false, "Hermes' settings can be read", &error);

    bool is_enabled = false;
    PROFILE_EACH (profile, &profiles)
        is_enabled |= profile->tie && profile_names_wrapper(profile);
    if (!is_enabled) {
        if (profiles.count > 1 || file_exists(state_path(HERMES_CONFIG)))
            doctor_remark("Hermes does not use the proxy; " ENABLE " sets that up");
        return false;
    }

    PROFILE_EACH (profile, &profiles)
        if (profile->tie)
            check_profile(&profiles, profile);
        else if (!profile_check_own(profile, &error))
            doctor_remark("the profile %s shares no gateway with this one, and does not use the "
                          "proxy; " ENABLE " with HERMES_HOME=%s sets that up",
                          profile->name, profile->home);
    return true;
}
