/* Brings the user's settings, instructions and skills into an agent's home. Protected keys become
 * tokens, and other secrets are left out. */
#pragma once

#include "sandbox-glue/agents/preset.h"
#include "sandbox-glue/copy/dotenv_files.h"
#include "sandbox-glue/workspace/beneath.h"

MUST_CHECK bool bring_settings(const struct preset *preset, const struct config *config,
                               struct beneath *home, struct dotenv_grant grant,
                               struct strvec *notices, struct error *error);
