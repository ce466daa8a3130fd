/* The catalogue grows, and a config keeps the meaning that it had when it was written.
 *
 * A name that the first release did not know could be protected only with `hosts` of its own. Such
 * an entry takes nothing from the catalogue unless it says `catalogue: true`. */
#pragma once

#include "config/edit.h"

/* Whether the catalogue of the first release had this variable. */
bool is_original_variable(const char *variable);

/* For an edit that gives an entry its first `hosts`: adds `catalogue: true` if that is needed. */
MUST_CHECK bool keep_following_catalogue(struct config_edit *edit, const char *name,
                                         struct error *error);

/* A host that was added to a provider later stays as the config has it, if the config names it. */
void yield_added_hosts(struct config *config);
