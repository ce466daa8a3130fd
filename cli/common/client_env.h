/* The variables that a client of the shared listener is handed: proxy, trust and tokens. */
#pragma once

#include "base/host.h"
#include "base/json.h"

struct handout_format {
    const char *name;
    void (*print)(names variables);
};

/* NULL names the usual one. */
const struct handout_format *handout_format(const char *name, struct error *error);

struct handout {
    const char *holder;
    names tokens;      /* VARIABLE=token */
    struct host proxy; /* as the client reaches us, if it has a name */
    const char *files; /* a folder to fill, which the client has mounted; or NULL */
};

/* Whether the daemon, whose `status` that is, has a listener for this client. */
MUST_CHECK bool handout_check(const cJSON *status, const struct handout *handout,
                              struct error *error);

MUST_CHECK bool handout_prepare(const cJSON *status, const struct handout *handout,
                                struct words *out, struct error *error);
