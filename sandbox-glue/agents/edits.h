/* Makes a preset's changes to the files in an agent's home. An earlier sandbox may have written
 * anything there. */
#pragma once

#include "sandbox-glue/agents/preset.h"
#include "sandbox-glue/workspace/beneath.h"

/* `values` is as for preset_expand(). A file that cannot be parsed is kept as NAME.unreadable. */
MUST_CHECK bool edits_apply(const struct preset_edit *edits, strv values, struct beneath *home,
                            struct strvec *notices, struct error *error);

/* Adds the values that the stand-in for Codex's login needs, none of which is a secret. */
void edits_add_codex_values(const struct credential *login, const struct config *config,
                            struct strvec *values);
