/* The command table. Dispatch, the help, the man page and the completions all come from it. */
#pragma once

#include "cli/commands/commands.h"

extern const struct command *const commands[]; /* ends with NULL */
