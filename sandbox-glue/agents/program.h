/* An agent's program as it is installed on the host, with what it needs in order to run. */
#pragma once

#include "sandbox-glue/agents/installation.h"
#include "sandbox-glue/agents/preset.h"

/* Where it is, free of links; or NULL, with how to install it. */
char *program_find(const struct preset *preset, struct error *error);

/* Adds its files and its interpreter's. False if any of them is a part of the host's system, which
 * a sandbox with an image cannot have. `folders` gets what it needs on PATH. */
bool program_add(struct installations *all, const struct preset *preset, const char *program,
                 struct strvec *folders);

/* If `path` lies in a Python environment or another prefix with libraries, adds all of that. */
void program_add_installation(struct installations *all, const char *path);
