#include "base/json.h"
#include "cli/commands/commands.h"
#include "cli/common/client_env.h"
#include "cli/common/daemon.h"
#include "proxy/ipc/status.h"
#include "tokens/store/store.h"

static bool print_env(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    const struct client_env_format *format =
        client_env_format(flag_value(arguments, "--format"), error);
    AUTO_JSON *status = format ? daemon_status(true, error) : NULL;
    AUTO_STRVEC tokens = {0};
    JSON_EACH (credential, json_get(status, "credentials")) {
        const char *token = json_text(credential, "token");
        JSON_EACH (variable, token ? json_get(credential, "variables") : NULL)
            strvec_set(&tokens, bytes_of(variable->valuestring), bytes_of(token));
    }

    AUTO_STRVEC variables = {0};
    if (!status || !client_env_prepare(
                       status, &(struct client_env){SHARED_HOLDER, .tokens = strvec_items(&tokens)},
                       &variables, error))
        return false;
    format->print(strvec_items(&variables));
    return true;
}

const struct command env_command = {
    "env",
    .summary = "Print the variables for a client of the shared listener",
    .example = "(eval \"$(hermes-egress env)\"; python3 agent.py)",
    .flags =
        (const struct flag[]){
            {"--format", NULL, "sh|docker|json",
             "shell exports, an --env-file, or one JSON object"},
            {0},
        },
    .run = print_env,
};
