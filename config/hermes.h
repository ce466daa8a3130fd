/* Where Hermes keeps its profiles, and its config.yaml, of which we read a few settings. */
#pragma once

#include "base/strvec.h"
#include "config/yaml.h"

struct hermes_settings {
    struct arena arena;
    const struct yaml *root;
};

#define AUTO_HERMES_SETTINGS CLEANUP(hermes_settings_free) struct hermes_settings

/* A file that is not there is empty. */
MUST_CHECK bool hermes_settings_load(struct hermes_settings *settings, struct error *error);
MUST_CHECK bool hermes_settings_read(const char *path, struct hermes_settings *settings,
                                     struct error *error);
void hermes_settings_free(struct hermes_settings *settings);

/* NULL if it is not set. */
const struct yaml *hermes_node(const struct hermes_settings *settings, strv path);
const char *hermes_setting(const struct hermes_settings *settings, strv path);

/* The home of the default profile, given that of any: the others are in its `profiles` folder. */
char *hermes_root(const char *home);

/* Adds the home of each profile, the default one first. */
void hermes_homes(const char *root, struct strvec *out);

/* The folder whose .env and config.yaml override every profile's. `chosen` is the value of the
 * variable, or empty. */
#define HERMES_MANAGED_VARIABLE "HERMES_MANAGED_DIR"
char *hermes_managed_folder(struct bytes chosen);
