#include "cli/commands/commands.h"
#include "cli/common/client_env.h"
#include "cli/common/daemon.h"
#include "proxy/ipc/status.h"
#include "tokens/store/store.h"

static bool print_env(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    const struct handout_format *format = handout_format(flag_value(arguments, "--format"), error);
    AUTO_JSON *status = format ? daemon_status(true, error) : NULL;
    AUTO_WORDS tokens = {0};
    JSON_EACH (credential, json_get(status, "credentials")) {
        const char *token = json_text(credential, "token");
        JSON_EACH (variable, token ? json_get(credential, "variables") : NULL)
            words_set(&tokens, bytes_of(variable->valuestring), bytes_of(token));
    }

    AUTO_WORDS variables = {0};
    if (!status ||
        !handout_prepare(status, &(struct handout){SHARED_HOLDER, .tokens = words_list(&tokens)},
                         &variables, error))
        return false;
    format->print(words_list(&variables));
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
