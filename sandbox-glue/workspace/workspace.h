/* A project that a sandbox works in directly, at /workspace. git's hooks and config stay read-only
 * there, since git on the host runs what they say. */
#pragma once

#include "sandbox-glue/workspace/mounts.h"

/* The folder's real path, if it can be mounted at /workspace; or NULL. */
char *workspace_find(const struct mounts *mounts, const char *folder, struct error *error);

MUST_CHECK bool workspace_mount(struct mounts *mounts, const char *project, struct error *error);

/* Makes the hooks and the config that a project lacks, which the sandbox could otherwise. It is a
 * step of its own, so that a project that is refused stays untouched. */
MUST_CHECK bool workspace_complete(const struct mounts *mounts, struct error *error);
