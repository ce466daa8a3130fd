#include "cli/hermes/needs.h"

#include <unistd.h>

#include "base/file.h"
#include "config/values.h"
#include "sandbox-glue/engine/engine.h"

#define ASK_ADMINISTRATOR ", and that file overrides every profile; have its owner "

const struct need hermes_needs[] = {
    {"terminal", "backend", "docker",
     "Hermes does not run its commands in Docker, so they meet no proxy"},
    {"proxy", "enabled", "false",
     "Hermes' built-in proxy is on, and would take our place in its containers"},
    {0},
};

bool need_is_met(const struct need *need, const char *value)
{
    bool flag;
    struct error not_a_flag;
    if (!string_is(need->value, "false"))
        return string_is(value, need->value);
    return !value || (value_flag(value, &flag, &not_a_flag) && !flag);
}

bool names_other_backend(const struct variables *dotenv)
{
    struct bytes backend;
    return variables_get(dotenv, BYTES(BACKEND_VARIABLE), &backend) && !bytes_is(backend, "docker");
}

bool profile_names_wrapper(const struct hermes_profile *profile)
{
    struct bytes own = NO_BYTES;
    variables_get(profile->shell, BYTES(ENGINE_VARIABLE), &own);
    variables_get(&profile->own.dotenv, BYTES(ENGINE_VARIABLE), &own);
    return bytes_ends(own, WRAPPER_NAME) ||
           bytes_ends(profile_variable(profile, ENGINE_VARIABLE), WRAPPER_NAME);
}

/* Hermes passes over a path that it cannot run, and says nothing. */
static bool is_runnable_wrapper(struct bytes value)
{
    AUTO_STRING *path = bytes_copy(value);
    return *path == '/' && bytes_ends(value, WRAPPER_NAME) && access(path, X_OK) == 0 &&
           !folder_exists(path);
}

bool profile_check_managed(const struct hermes_profile *profile, struct error *error)
{
    const struct hermes_files *managed = &profile->managed;
    struct bytes engine;
    if (variables_get(&managed->dotenv, BYTES(ENGINE_VARIABLE), &engine) &&
        !is_runnable_wrapper(engine))
        return fail(error,
                    ENGINE_VARIABLE " in %s does not lead to the wrapper" ASK_ADMINISTRATOR
                                    "remove that line, or give it the path of " WRAPPER_NAME,
                    managed->dotenv_path);
    if (names_other_backend(&managed->dotenv))
        return fail(error,
                    BACKEND_VARIABLE " in %s names another backend" ASK_ADMINISTRATOR
                                     "set it to docker",
                    managed->dotenv_path);

    for (const struct need *need = hermes_needs; need->section; need++) {
        const char *value = hermes_setting(&managed->config, STRV(need->section, need->key));
        if (value && !need_is_met(need, value))
            return fail(error, "%s. %s says so" ASK_ADMINISTRATOR "set %s.%s to %s", need->problem,
                        managed->config_path, need->section, need->key, need->value);
    }
    return true;
}

bool profile_check_own(const struct hermes_profile *profile, struct error *error)
{
    struct bytes engine = profile_variable(profile, ENGINE_VARIABLE);
    if (!bytes_ends(engine, WRAPPER_NAME))
        return fail(error, ENGINE_VARIABLE " in %s does not name the wrapper",
                    profile->own.dotenv_path);
    if (!is_runnable_wrapper(engine))
        return fail(error, "Hermes cannot run the wrapper that " ENGINE_VARIABLE " names");

    for (const struct need *need = hermes_needs; need->section; need++)
        if (!need_is_met(need, profile_setting(profile, STRV(need->section, need->key))))
            return fail(error, "%s", need->problem);
    return !names_other_backend(&profile->own.dotenv) || fail(error, BACKEND_PROBLEM);
}
