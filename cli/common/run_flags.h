/* From the flags of `run` and the config to a plan. */
#pragma once

#include "cli/common/command.h"
#include "sandbox-glue/backends/backend.h"

/* The flags that shape a sandbox, as FLAG=VALUE with absolute paths. A named sandbox keeps those of
 * its record that are not given again; the user is told of the mounts among them. */
void run_lasting_flags(const struct arguments *arguments, const cJSON *record, struct strvec *out,
                       struct strvec *notices);

/* Lays the flags over `config`, fills in the plan, and returns its backend. */
const struct backend *run_plan(const struct arguments *arguments, strv lasting,
                               struct config *config, struct plan *plan, struct error *error);

/* Writes what the daemon and later launchers need to know. */
MUST_CHECK bool run_record(const struct arguments *arguments, strv lasting, const struct plan *plan,
                           cJSON *record, struct error *error);
