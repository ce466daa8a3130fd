/* Hermes' profiles, each with the settings that Hermes would go by.
 *
 * One gateway can serve several. It calls the engine that the profile which started it names, for
 * all of them, and any of them may start it; so none is protected unless all are. */
#pragma once

#include "base/json.h"
#include "config/hermes.h"
#include "config/variables.h"

/* A folder's .env and config.yaml. */
struct hermes_files {
    char *dotenv_path, *config_path;
    struct variables dotenv;
    struct hermes_settings config;
};

struct hermes_profile {
    const char *name, *home;
    const struct variables *shell;
    struct hermes_files own, managed; /* the second overrides the first */
    char *state;                      /* the folder that the wrapper uses, when this one calls it */
    cJSON *gateway;                   /* from gateway_load() */

    /* Why its settings bear on the current profile's protection; or NULL. */
    const char *tie;
    bool shares_gateway; /* with the current profile; for that one, with any */
};

struct hermes_profiles {
    struct hermes_profile *items; /* the current one, that of HERMES_HOME, is the first */
    size_t count;
    struct strvec homes;
    bool skips_broken; /* set by the caller: another profile whose files cannot be read is left out
                        */
};

#define AUTO_HERMES_PROFILES CLEANUP(hermes_profiles_free) struct hermes_profiles

#define PROFILE_EACH(profile, profiles)                                                            \
    for (const struct hermes_profile *(profile) = (profiles)->items;                               \
         (profile) < (profiles)->items + (profiles)->count; (profile)++)

/* They borrow `shell`, our own environment. */
MUST_CHECK bool hermes_profiles_load(struct hermes_profiles *profiles,
                                     const struct variables *shell, struct error *error);
void hermes_profiles_free(struct hermes_profiles *profiles);

/* Empty if it is not set. */
struct bytes profile_variable(const struct hermes_profile *profile, const char *name);
const char *profile_setting(const struct hermes_profile *profile, strv path);

/* Makes state_path(), and the programs that we start, go by this profile and its state folder until
 * profile_leave(). Paths from before either are no longer valid. */
void profile_enter(const struct hermes_profile *profile);
void profile_leave(const struct hermes_profile *profile);
