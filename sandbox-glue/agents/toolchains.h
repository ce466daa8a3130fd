/* The user's own tools outside the system's folders, such as those of pyenv, nvm and rustup. */
#pragma once

#include "sandbox-glue/agents/installation.h"

/* Adds those that PATH leads to, and to `variables` what they need as NAME=VALUE. Gives the PATH
 * for the sandbox, or NULL. The daemon is running, since it finds the keys. */
char *toolchains_add(struct installations *all, struct strvec *variables, struct error *error);
