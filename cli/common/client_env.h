/* The variables that a client of the shared listener is handed: proxy, trust and tokens. */
#pragma once

#include "base/host.h"
#include "base/json.h"

struct client_env_format {
    const char *name;
    void (*print)(strv variables);
};

/* NULL names the usual one. */
const struct client_env_format *client_env_format(const char *name, struct error *error);

struct client_env {
    const char *holder;
    strv tokens;       /* VARIABLE=token */
    struct host proxy; /* as the client reaches us, if it has a name */
    const char *files; /* a folder to fill, which the client has mounted; or NULL */
};

/* Whether the daemon, whose `status` that is, has a listener for this client. */
MUST_CHECK bool client_env_check(const cJSON *status, const struct client_env *client_env,
                                 struct error *error);

MUST_CHECK bool client_env_prepare(const cJSON *status, const struct client_env *client_env,
                                   struct strvec *out, struct error *error);
