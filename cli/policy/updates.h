/* Changes what sandboxes may reach while they run. Each function returns once that is in force. */
#pragma once

#include "config/config.h"
#include "state/sandbox_spec.h"

/* Saves a spec whose setup lock the caller holds. A stopped sandbox stays stopped. */
MUST_CHECK bool sandbox_update(const char *name, struct sandbox_spec *spec, struct error *error);

/* Gives each of the project's sandboxes the rules that are trusted now. */
MUST_CHECK bool project_update_sandboxes(const char *project, struct error *error);

/* `hosts` are patterns, as in `allow`. The second writes to the project's file too. */
MUST_CHECK bool allow_for_sandbox(const char *name, strv hosts, struct error *error);
MUST_CHECK bool allow_for_project(const char *project, const struct host *host,
                                  struct error *error);
MUST_CHECK bool allow_always(const struct host *host, struct error *error);
