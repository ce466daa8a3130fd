/* What a sandbox gets of the user's own settings: the terminal's type, the language, the time zone,
 * and the name and address for git. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

/* Adds to a list of NAME=VALUE, in which any that the user gave stay. `project` may be NULL. */
MUST_CHECK bool host_settings_offer(const char *sandbox, const char *project,
                                    struct strvec *variables, struct error *error);
