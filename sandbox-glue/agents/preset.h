/* What each known coding agent needs in order to work in a sandbox, as data.
 *
 * In its arguments, variables and edits, ${NAME} stands for one of the sandbox's variables, or for
 * HOME, PROJECT, WORKDIR or KEY_TAIL, the last 20 characters of its first token. */
#pragma once

#include "config/config.h"

/* A change to a JSON or YAML file in the agent's home. A table of them ends with a NULL file. */
struct preset_edit {
    const char *file;
    strv path;         /* the keys that lead to the value; NULL for the whole file */
    const char *value; /* in JSON; NULL removes it */
    const char *when;  /* only if the sandbox has a token for this; or NULL */
};

struct preset {
    struct agent_settings settings;
    const char *install;  /* the command that gets its program */
    bool takes_any_model; /* it gets every model provider's key, unless `keys` says otherwise */
    strv login_hosts;     /* for --own-login */

    /* If the variable is set, the host has that folder of the home elsewhere. */
    const char *folder, *folder_variable;
    strv companions; /* what its program needs: names beside it, or paths that start with ~ */
    const struct preset_edit *edits;
    strv needless; /* HOST/PATH of each look-up that it does without, and has no switch for */
    strv users_environment; /* from the config, laid over the built-in one */
};

/* Adds the names of the built-in ones, and of the user's. */
void preset_names(const struct config *config, struct strvec *out);

/* The built-in one, with what the config sets for it. It borrows from `config`. */
MUST_CHECK bool preset_find(const struct config *config, const char *name, struct preset *out,
                            struct error *error);

/* `values` is a list of NAME=VALUE. A name that it lacks is left as it is. `as_json` escapes
 * each value for the inside of a string, in JSON or TOML. */
char *preset_expand(const char *text, strv values, bool as_json);
