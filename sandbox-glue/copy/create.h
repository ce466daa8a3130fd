/* Makes a new copy of a project. */
#pragma once

#include "config/config.h"
#include "sandbox-glue/copy/copy.h"

/* Refuses a folder that is too wide to be a project, such as the user's home. */
MUST_CHECK bool copy_judge_project(const char *project, const struct config *config,
                                   struct error *error);

/* `copy` has its name and its project, and is locked. `included` are ignored paths to bring in. The
 * daemon must be running, since it finds the keys. The .env* files are not written yet. */
MUST_CHECK bool copy_create(struct copy *copy, const struct config *config, strv included,
                            struct strvec *notices, struct error *error);
