/* The settings that a Hermes profile must have so that its commands run behind the proxy. */
#pragma once

#include "cli/hermes/profiles.h"

#define ENGINE_VARIABLE "HERMES_DOCKER_BINARY"

/* Hermes keeps a copy of terminal.backend in its .env, and its terminal goes by that variable. */
#define BACKEND_VARIABLE "TERMINAL_ENV"
#define BACKEND_PROBLEM  BACKEND_VARIABLE " in Hermes' .env names another backend than Docker"

/* A value in config.yaml. The table ends with a NULL section. */
struct need {
    const char *section, *key, *value, *problem;
};

extern const struct need hermes_needs[];

bool need_is_met(const struct need *need, const char *value);
bool names_other_backend(const struct variables *dotenv);

/* Whether anything names the wrapper for it, even if that is overridden. */
bool profile_names_wrapper(const struct hermes_profile *profile);

/* Fails with the first thing that keeps its commands from the proxy. The first function looks only
 * at the managed files, which `hermes enable` does not change, and its error has the fix. */
MUST_CHECK bool profile_check_managed(const struct hermes_profile *profile, struct error *error);
MUST_CHECK bool profile_check_own(const struct hermes_profile *profile, struct error *error);
