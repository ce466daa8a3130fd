#include <stdio.h>

#include "cli/commands/commands.h"
#include "cli/policy/explain.h"
#include "state/folder.h"

static bool config(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    if (flag_given(arguments, "--explain"))
        return explain_settings(error);
    puts(state_path(STATE_CONFIG));
    return true;
}

const struct command config_command = {
    "config",
    .summary = "Print the path of egress.yaml",
    .example = "$EDITOR \"$(hermes-egress config)\"",
    .flags =
        (const struct flag[]){
            {"--explain", .help = "list the settings in force here, and where each comes from"},
            {0},
        },
    .run = config,
};
