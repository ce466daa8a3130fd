/* The steps of a launch that concern its project, which is either mounted live or copied. They come
 * in this order, and do nothing for a launch without one. */
#pragma once

#include "cli/launcher/launch.h"

/* A named sandbox that has a copy goes on in it, whether or not --copy is given again. */
void project_recall_copy(struct launch *launch);

/* Names the copy, and adds its mount. */
MUST_CHECK bool project_plan(struct launch *launch, struct error *error);

/* Makes the copy if it is not there, and shows the project at its own path too. The daemon is
 * running, and the mounts have been judged. */
MUST_CHECK bool project_open(struct launch *launch, struct error *error);

/* Writes what needs the sandbox's tokens. */
MUST_CHECK bool project_furnish(struct launch *launch, strv exposed, struct admitted *admitted,
                                struct error *error);

/* Lets go of the copy, and has the user review it. */
void project_close(struct launch *launch);

/* Where a sandbox has the plan's project: at its own path, or else only at /workspace; a remote one
 * has it among its synced folders. */
char *project_place(const struct plan *plan);
