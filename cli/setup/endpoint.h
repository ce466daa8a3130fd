/* Where the host's own clients send a key. A base-URL variable, or Hermes' `model.base_url`, may
 * point them at a gateway. The key is then the gateway's, and must not go to the vendor. */
#pragma once

#include "config/edit.h"
#include "tokens/sources/sources.h"

/* What a sandbox calls a server on the host's loopback, since `localhost` is the sandbox itself. */
#define HOST_LOOPBACK_NAME "host.internal"

struct endpoint {
    const char *setting;  /* the one that names it; NULL if none does */
    struct strvec hosts;  /* empty if it is the vendor's own */
    struct strvec urls;   /* VARIABLE=URL, for sandboxes */
    struct strvec routes; /* HOST=ADDRESS, for `upstream.connect_to` */
    bool is_plaintext;
    bool is_doubtful; /* the key may be the vendor's after all; `problem` says how to settle it */
    char *problem;    /* why no key can be bound to it; or NULL */
};

#define AUTO_ENDPOINT CLEANUP(endpoint_free) struct endpoint

void endpoint_find(const struct sources *sources, const struct provider *provider,
                   struct endpoint *out);
void endpoint_free(struct endpoint *endpoint);

/* The same for a credential of the config. A key from a file or a command has none. */
void endpoint_find_for(const struct sources *sources, const struct credential *credential,
                       struct endpoint *out);

/* Fails if the key of `name` cannot be bound to it, or only with a consent that is lacking. */
MUST_CHECK bool endpoint_check(const struct endpoint *endpoint, const char *name,
                               bool allows_plaintext, struct error *error);

/* Binds a credential of the edited config to it alone. */
MUST_CHECK bool endpoint_bind(const struct endpoint *endpoint, const char *name,
                              struct config_edit *edit, struct error *error);

/* Only hands its URLs to sandboxes, and leaves the credential's hosts. */
MUST_CHECK bool endpoint_share(const struct endpoint *endpoint, const char *name,
                               struct config_edit *edit, struct error *error);

/* What binding the key of `name` to it means, in lines for the user. */
void endpoint_describe(const struct endpoint *endpoint, const struct config *config,
                       const char *name, struct strvec *out);

enum binding {
    BINDING_SOUND,
    BINDING_LACKS_URL, /* the key goes there, but sandboxes are not told the URL */
    BINDING_UNCLEAR,   /* it may be wrong, or be what the user wants */
    BINDING_WRONG,     /* the key can go to a host that it was not made for */
};

/* Compares a credential with its endpoint. Unless they agree, `finding` says how to mend that. */
enum binding endpoint_compare(const struct endpoint *endpoint, const struct credential *credential,
                              struct error *finding);
