/* Which credentials an agent gets. */
#pragma once

#include "sandbox-glue/agents/preset.h"

/* Adds those that have a key in the running daemon. If none has, it protects one that is found in
 * the usual places, and fails with the fix if there is none. */
MUST_CHECK bool agent_keys_choose(const struct preset *preset, struct strvec *out,
                                  struct error *error);

/* For a list, which starts nothing: the first that is configured or can be found; or NULL. */
char *agent_keys_guess(const struct preset *preset, const struct config *config);

/* What the user can do if it has none. */
char *agent_keys_advice(const struct preset *preset);

/* Fails if no key is in sight. A daemon that was started now would not see one that is set next. */
MUST_CHECK bool agent_keys_check(const struct preset *preset, struct error *error);
