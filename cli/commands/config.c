#include <stdio.h>

#include "cli/commands/commands.h"
#include "state/folder.h"

static bool print_path(UNUSED const struct arguments *arguments, UNUSED int *exit_code,
                       UNUSED struct error *error)
{
    puts(state_path(STATE_CONFIG));
    return true;
}

const struct command config_command = {
    "config",
    .summary = "Print the path of egress.yaml",
    .example = "$EDITOR \"$(hermes-egress config)\"",
    .run = print_path,
};
