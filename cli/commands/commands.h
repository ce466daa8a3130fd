/* Every command. Each is defined in the file of its name, and listed in cli/table.c. */
#pragma once

#include "cli/common/command.h"

extern const struct command setup_command, run_command, start_command, stop_command,
    restart_command, reload_command, status_command, env_command, protect_command, allow_command,
    check_command, logs_command, stats_command, config_command, token_command, rotate_ca_command,
    sandbox_command, hermes_command, doctor_command, agent_command, diff_command, apply_command,
    discard_command, spend_command, budget_command, approve_command, deny_command, trust_command;
