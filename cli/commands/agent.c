#include "cli/agents/agent.h"

#include <stdio.h>

#include "cli/agents/keys.h"
#include "cli/commands/commands.h"
#include "cli/launcher/run_flags.h"
#include "sandbox-glue/agents/program.h"

static void print_row(const struct config *config, const char *name)
{
    struct preset preset;
    struct error lack;
    AUTO_STRING *program =
        preset_find(config, name, &preset, &lack) ? program_find(&preset, &lack) : NULL;
    AUTO_STRING *key = program ? agent_keys_guess(&preset, config) : NULL;
    AUTO_STRING *advice = program && !key ? agent_keys_advice(&preset) : NULL;
    printf("%-10s %s%s\n", name,
           key      ? "ready, with "
           : advice ? "has no key; "
                    : "",
           key      ? key
           : advice ? advice
                    : lack.text);
}

static bool agent(const struct arguments *arguments, int *exit_code, struct error *error)
{
    if (arguments->operands.count)
        return agent_run(arguments, exit_code, error);

    AUTO_CONFIG *config = config_load_or_empty(error);
    AUTO_STRVEC names = {0};
    if (config)
        preset_names(config, &names);
    for (strv name = strvec_items(&names); *name; name++)
        print_row(config, *name);
    return config;
}

const struct command agent_command = {
    "agent",
    "[NAME] [-- ARG...]",
    "Run a coding agent on a private copy of this project; without NAME, list them",
    "hermes-egress agent claude",
    (const struct flag[]){
        {"--own-login", .help = "sign in to the agent inside; that login is not protected"},
        {"--push", .help = "let it push agent/* to `origin`, and open pull requests there"},
        RUN_FLAGS,
        {0},
    },
    .most_operands = ANY_NUMBER,
    .runs_command = true,
    .own_operands = 1,
    .run = agent,
};
