/* A config's text as a flat list of settings, for people to read and compare. */
#pragma once

#include "base/list.h"
#include "config/config.h"

/* Each entry of `allow` and `deny` is one of its own. */
struct flat_setting {
    struct node node;
    const char *key;   /* with dots between its parts */
    const char *value; /* one line of YAML */
    const char *file;
    unsigned line;
};

/* It starts zeroed. */
struct flat_settings {
    struct arena arena;
    struct list all;
};

#define AUTO_FLAT_SETTINGS CLEANUP(settings_free) struct flat_settings

/* `file` has to outlive the list. */
MUST_CHECK bool settings_read(struct flat_settings *settings, struct bytes text, const char *file,
                              struct error *error);
void settings_add(struct flat_settings *settings, struct flat_setting setting);
void settings_free(struct flat_settings *settings);
