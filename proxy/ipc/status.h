/* The daemon's status, as the JSON that `status` prints and that other commands read. */
#pragma once

#include "base/json.h"
#include "tokens/store/store.h"

/* From the daemon if it runs, and otherwise from the files. */
cJSON *daemon_status(bool shows_tokens, struct error *error);

/* Whether a daemon runs that knows that version of the control protocol. `status` may be NULL. */
bool daemon_speaks(const cJSON *status, int protocol);

/* Adds `credentials`. `keyring` is NULL when no daemon has read the keys. */
void status_add_credentials(cJSON *status, const struct config *config,
                            const struct keyring *keyring, const struct holder *shared,
                            bool shows_tokens);
