/* What `doctor` checks of Hermes. */
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/doctor.h"
#include "cli/hermes.h"
#include "config/hermes.h"
#include "config/state.h"
#include "sandbox-glue/engine.h"

/* Hermes passes over a path that it cannot run, and says nothing. */
static bool check_wrapper(const char *wrapper, const struct hermes_settings *hermes,
                          const struct variables *dotenv, struct error *error)
{
    const char *problem = access(wrapper, X_OK) != 0
                              ? "Hermes cannot run the wrapper that HERMES_DOCKER_BINARY names"
                              : hermes_unmet_need(hermes, dotenv);
    return !problem || fail(error, "%s; run `hermes-egress hermes enable`", problem);
}

static void recall_refusal(void)
{
    AUTO_BUF refusal = {0};
    struct error error;
    struct stat status;
    const char *path = state_path(STATE_REFUSAL);
    if (stat(path, &status) == 0 && file_read(path, MIB, &refusal, &error))
        doctor_remark("the last call that the wrapper refused, %lld min ago: %s",
                      (long long)(time(NULL) - status.st_mtime) / 60, buf_string(&refusal));
}

bool doctor_check_hermes(const struct variables *shell)
{
    AUTO_HERMES_SETTINGS hermes = {0};
    AUTO_KEY_ENVIRONMENT env = {0};
    struct found_variable found;
    struct error error;
    if (!key_environment_load(&env, shell, &error) || !hermes_settings_load(&hermes, &error)) {
        doctor_note(false, "Hermes' settings can be read", &error);
        return false;
    }
    if (!key_environment_find(&env, NAMES("HERMES_DOCKER_BINARY"), &found) ||
        !bytes_ends(found.value, WRAPPER_NAME)) {
        if (file_exists(state_path(HERMES_CONFIG)))
            doctor_remark(
                "Hermes does not use the proxy; `hermes-egress hermes enable` sets that up");
        return false;
    }

    AUTO_STRING *wrapper = bytes_copy(found.value);
    doctor_note(check_wrapper(wrapper, &hermes, &env.dotenv, &error),
                "Hermes' containers go through the proxy", &error);
    recall_refusal();
    return true;
}
