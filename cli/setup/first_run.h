/* Lets `run` work on a machine where nothing has been set up or started yet. */
#pragma once

#include "base/error.h"

/* Sets up and starts the daemon, where either is needed. */
MUST_CHECK bool first_run_ensure_daemon(bool is_quiet, struct error *error);

/* Only the first of those steps. */
MUST_CHECK bool first_run_ensure_config(struct error *error);
