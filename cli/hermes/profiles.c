#include "cli/hermes/profiles.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/say.h"
#include "cli/hermes/gateway.h"
#include "config/dotenv.h"
#include "config/values.h"
#include "state/folder.h"

struct bytes profile_variable(const struct hermes_profile *profile, const char *name)
{
    struct bytes value = NO_BYTES;
    variables_get(profile->shell, bytes_of(name), &value);
    variables_get(&profile->own.dotenv, bytes_of(name), &value);
    variables_get(&profile->managed.dotenv, bytes_of(name), &value);
    return value;
}

const char *profile_setting(const struct hermes_profile *profile, strv path)
{
    const char *managed = hermes_setting(&profile->managed.config, path);
    return managed ? managed : hermes_setting(&profile->own.config, path);
}

static bool load_files(struct hermes_files *files, const char *folder,
                       const struct variables *shell, struct error *error)
{
    files->dotenv_path = path_join(folder, ".env");
    files->config_path = path_join(folder, "config.yaml");
    return dotenv_load(files->dotenv_path, shell, &files->dotenv, error) &&
           hermes_settings_read(files->config_path, &files->config, error);
}

static void free_files(struct hermes_files *files)
{
    free(files->dotenv_path);
    free(files->config_path);
    variables_free(&files->dotenv);
    hermes_settings_free(&files->config);
}

static void free_profile(struct hermes_profile *profile)
{
    free_files(&profile->own);
    free_files(&profile->managed);
    free(profile->state);
    json_release(&profile->gateway);
}

static bool load_profile(struct hermes_profile *profile, struct error *error)
{
    if (!load_files(&profile->own, profile->home, profile->shell, error))
        return false;
    AUTO_STRING *managed =
        hermes_managed_folder(profile_variable(profile, HERMES_MANAGED_VARIABLE));
    if (folder_exists(managed) && !load_files(&profile->managed, managed, profile->shell, error))
        return false;

    AUTO_STRING *chosen = bytes_copy(profile_variable(profile, "HERMES_EGRESS_HOME"));
    profile->state = *chosen ? path_resolve(chosen, NULL) : path_join(profile->home, "egress");
    profile->gateway = gateway_load(profile->home);
    return true;
}

/* As Hermes reads a flag; `otherwise` for anything else. */
static bool read_flag(const char *text, bool otherwise)
{
    bool flag;
    struct error not_a_flag;
    if (string_is(text, "1") || string_is(text, "0"))
        return *text == '1';
    return text && value_flag(text, &flag, &not_a_flag) ? flag : otherwise;
}

/* The switch of Hermes 0.19. Later releases serve every profile whatever it says. */
static bool asks_to_serve_all(const struct hermes_profile *profile)
{
    AUTO_STRING *variable =
        bytes_copy(bytes_trim(profile_variable(profile, "GATEWAY_MULTIPLEX_PROFILES")));
    bool nested = read_flag(profile_setting(profile, STRV("gateway", "multiplex_profiles")), false);
    return read_flag(variable,
                     read_flag(profile_setting(profile, STRV("multiplex_profiles")), nested));
}

/* Why a gateway may serve it along with others, or NULL. Which release will run is not known, so
 * this holds if it does for any. Hermes 0.19 does not know `gateway.standalone`. */
static const char *sharing(const struct hermes_profiles *profiles,
                           const struct hermes_profile *profile)
{
    if (string_is(profile->name, "default"))
        return "one gateway can serve both, unless the current profile sets gateway.standalone";
    if (!read_flag(hermes_setting(&profile->own.config, STRV("gateway", "standalone")), false))
        return "one gateway can serve both, unless it sets gateway.standalone";

    const char *reason = NULL;
    PROFILE_EACH (starter, profiles) {
        AUTO_STRVEC served = {0};
        json_strvec(starter->gateway, "served_profiles", &served);
        if (served.count > 1 && strv_has(strvec_items(&served), bytes_of(profile->name)))
            return "a running gateway lists it among its profiles, in spite of gateway.standalone";
        if (served.count == 0 && asks_to_serve_all(starter))
            reason = "with multiplex_profiles on, a gateway of Hermes 0.19 serves it in spite of "
                     "gateway.standalone";
    }
    return reason;
}

/* `hermes profile use` chooses the one that a plain `hermes` runs. */
static bool is_active(const char *root, const struct hermes_profile *profile)
{
    AUTO_STRING *path = path_join(root, "active_profile");
    AUTO_BUF name = {0};
    struct error unreadable;
    return file_read(path, KIB, &name, &unreadable) &&
           bytes_is(bytes_trim(buf_view(&name)), profile->name);
}

static void find_ties(struct hermes_profiles *profiles, const char *root)
{
    struct hermes_profile *current = profiles->items;
    bool shares = sharing(profiles, current);
    current->tie = "it is the current profile";
    current->shares_gateway = shares;
    for (struct hermes_profile *other = current + 1; other < current + profiles->count; other++) {
        other->tie = shares ? sharing(profiles, other) : NULL;
        other->shares_gateway = other->tie;
        if (!other->tie && string_is(current->home, root) && is_active(root, other))
            other->tie = "it is the one that `hermes profile use` has chosen";
    }
}

bool hermes_profiles_load(struct hermes_profiles *profiles, const struct variables *shell,
                          struct error *error)
{
    AUTO_STRING *root = hermes_root(state_path(HERMES_FOLDER));
    STRVEC_ADD(&profiles->homes, state_path(HERMES_FOLDER));
    hermes_homes(root, &profiles->homes);

    profiles->items = reallocate(NULL, profiles->homes.count, sizeof *profiles->items);
    for (strv home = strvec_items(&profiles->homes); *home; home++) {
        struct hermes_profile *profile = &profiles->items[profiles->count++];
        *profile = (struct hermes_profile){string_is(*home, root) ? "default" : path_name(*home),
                                           *home, .shell = shell};
        if (load_profile(profile, error))
            continue;
        if (!profiles->skips_broken || profile == profiles->items)
            return false;
        say("the profile %s is left as it is: %s", profile->name, error->text);
        free_profile(&profiles->items[--profiles->count]);
    }
    find_ties(profiles, root);
    return true;
}

void hermes_profiles_free(struct hermes_profiles *profiles)
{
    for (size_t i = 0; i < profiles->count; i++)
        free_profile(&profiles->items[i]);
    free(profiles->items);
    strvec_free(&profiles->homes);
}

static void set_or_unset(const char *name, struct bytes value)
{
    AUTO_STRING *text = bytes_copy(value);
    if (value.len)
        setenv(name, text, true);
    else
        unsetenv(name);
}

void profile_enter(const struct hermes_profile *profile)
{
    setenv("HERMES_HOME", profile->home, true);
    set_or_unset("HERMES_EGRESS_HOME", profile_variable(profile, "HERMES_EGRESS_HOME"));
    state_relocate();
}

void profile_leave(const struct hermes_profile *profile)
{
    for (strv name = STRV("HERMES_HOME", "HERMES_EGRESS_HOME"); *name; name++) {
        struct bytes value = NO_BYTES;
        variables_get(profile->shell, bytes_of(*name), &value);
        set_or_unset(*name, value);
    }
    state_relocate();
}
