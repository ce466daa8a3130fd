/* Runs a preset's agent: turns it into flags of `run`, and furnishes its home. */
#pragma once

#include "cli/common/command.h"

/* The first operand is the preset's name, and the others are for the agent. */
MUST_CHECK bool agent_run(const struct arguments *arguments, int *exit_code, struct error *error);
