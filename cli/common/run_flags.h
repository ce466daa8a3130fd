/* From the flags of `run` and the config to a plan. */
#pragma once

#include "cli/common/command.h"
#include "sandbox-glue/backends/backend.h"
#include "state/sandbox_spec.h"

/* The flags that shape a sandbox, as FLAG=VALUE with absolute paths. A named sandbox keeps those of
 * its spec that are not given again; the user is told of the mounts among them. */
void run_lasting_flags(const struct arguments *arguments, const struct sandbox_spec *spec,
                       struct strvec *out, struct strvec *notices);

/* Lays the flags over `config`, fills in the plan, and returns its backend. */
const struct backend *run_plan(const struct arguments *arguments, strv lasting,
                               struct config *config, struct plan *plan, struct error *error);

/* Writes what the daemon and later launchers need to know. */
MUST_CHECK bool run_fill_spec(const struct arguments *arguments, strv lasting,
                              const struct plan *plan, struct sandbox_spec *spec,
                              struct error *error);
