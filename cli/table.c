#include "cli/table.h"

const struct command *const commands[] = {
    &agent_command,   &diff_command,
    &apply_command,   &discard_command,
    &spend_command,   &budget_command,
    &setup_command,   &run_command,
    &start_command,   &stop_command,
    &restart_command, &reload_command,
    &status_command,  &env_command,
    &protect_command, &allow_command,
    &check_command,   &logs_command,
    &stats_command,   &token_command,
    &sandbox_command, &hermes_command,
    &doctor_command,  &rotate_ca_command,
    &config_command,  NULL,
};
