#include "cli/commands/commands.h"
#include "cli/launcher/launch.h"

static bool run(const struct arguments *arguments, int *exit_code, struct error *error)
{
    return launch_run(&(struct launch){.arguments = arguments}, exit_code, error);
}

const struct command run_command = {
    "run",
    "[--] COMMAND...",
    "Run a command in a sandbox that has tokens, and no way out but the proxy",
    "hermes-egress run --workspace . --image python:3 -- python3 agent.py",
    (const struct flag[]){RUN_FLAGS, {0}},
    .most_operands = ANY_NUMBER,
    .runs_command = true,
    .run = run,
};
