/* Makes a branch in the project from a copy: the sandbox's commits, and then one for what it left
 * uncommitted. The project's working tree and index are not touched. */
#pragma once

#include "sandbox-glue/copy/changes.h"

/* An existing branch is replaced only if it is as an earlier call left it. */
MUST_CHECK bool branch_apply(struct copy *copy, struct changes *changes, const char *branch,
                             struct strvec *notices, struct error *error);
