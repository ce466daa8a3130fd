/* The JSON of `status`, which other commands read too. */
#pragma once

#include "base/json.h"
#include "tokens/store/store.h"

/* In the supervisor. */
cJSON *status_of_daemon(bool shows_tokens);

/* What the files say when no daemon runs. `config` and `shared` may be NULL. */
cJSON *status_when_stopped(const struct config *config, const struct holder *shared,
                           bool shows_tokens);
