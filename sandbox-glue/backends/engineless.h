/* Code for the backends that make a sandbox on this machine without a container engine: bubblewrap
 * and Apptainer. */
#pragma once

#include "sandbox-glue/backends/backend.h"
#include "state/sandbox_spec.h"

/* Checks the command, and judges the mounts. */
MUST_CHECK bool engineless_prepare(struct plan *plan, struct error *error);

/* For a backend's `compare`: takes a named sandbox for this command alone. */
MUST_CHECK bool engineless_compare(const struct plan *plan, struct sandbox_spec *spec,
                                   struct error *error);

/* Makes one of a named sandbox's lasting folders, or else a folder that goes with the sandbox. */
char *engineless_folder(const struct plan *plan, const char *sandbox, const char *part,
                        struct error *error);
bool engineless_is_persistent(const struct plan *plan);

/* Starts a command line with a network namespace in which low ports can be bound. False where this
 * machine does not permit that, and the launcher has to make its own. */
bool engineless_add_network(struct strvec *argv);

/* Adds mounts, each after those that it lies in. */
void engineless_add_mounts(const struct mounts *mounts, struct strvec *argv,
                           void (*add)(const struct mount *mount, struct strvec *argv));

/* Adds the home and /workspace, unless the plan mounts something else there. */
MUST_CHECK bool engineless_add_own_folders(const struct plan *plan, const char *sandbox,
                                           struct mounts *all, struct error *error);

char *engineless_workdir(const struct plan *plan);
