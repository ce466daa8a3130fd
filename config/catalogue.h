/* What we know of providers: their variables, hosts, places and the look of their keys. */
#pragma once

#include "base/host.h"
#include "base/strvec.h"

/* Where in a request a key may stand. In a pattern, {} is the key. */
struct places {
    strv headers, query, body;
    strv path;        /* patterns for the start of the path */
    strv subprotocol; /* patterns for an item of Sec-WebSocket-Protocol */
};

enum key_shape {
    SHAPE_PLAIN,
    SHAPE_NUMBERED, /* a public number and a colon come first */
    SHAPE_PAIR,     /* two secret halves with a colon between them */
};

enum key_kind {
    KEY_PLAIN,  /* sent as it is */
    KEY_AWS,    /* signs each request */
    KEY_GOOGLE, /* a service account, traded for an access token */
    KEY_OAUTH,  /* a client's secret, traded likewise */
    KEY_CODEX,  /* the file of Codex's ChatGPT login, which holds an access token */
};

#define AWS_ID_VARIABLE       "AWS_ACCESS_KEY_ID"
#define AWS_SECRET_VARIABLE   "AWS_SECRET_ACCESS_KEY"
#define AWS_SESSION_VARIABLE  "AWS_SESSION_TOKEN"
#define CODEX_VARIABLE        "CODEX_LOGIN"
#define GOOGLE_VARIABLE       "GOOGLE_APPLICATION_CREDENTIALS"
#define GOOGLE_QUOTA_VARIABLE "GOOGLE_CLOUD_QUOTA_PROJECT"
#define GOOGLE_TOKEN_URL      "https://oauth2.googleapis.com/token"

struct provider {
    const char *title;
    strv variables;           /* one credential under several names; the first is the usual one */
    strv hosts;               /* NULL if each user has an endpoint of their own */
    const char *example_host; /* for advice, if the user must always name the hosts */
    strv url_variables;       /* each points its clients at another endpoint, such as a gateway */
    const char *hermes_name;  /* the `model.provider` under which `model.base_url` does the same */
    const char *file_host; /* keeps a body as a file whatever its type, so no key may go in one */
    struct places places;
    struct places also_reads; /* where it takes a key too, though we never put one there */
    strv prefixes;            /* public, and checked by some clients; the first is the default */
    enum key_shape shape;
    enum key_kind kind;
    strv paths;         /* all that its key is for, unless the config says; NULL for any */
    strv companions;    /* variables that hold the other parts of its key */
    bool serves_models; /* adopted by `setup` without being asked for */
    bool is_free;       /* it does not bill by use, so a budget leaves it alone */
    bool serves_git;    /* its key is the password for git over HTTPS */
};

extern const struct provider catalogue[];
extern const size_t catalogue_size;

const struct provider *catalogue_find(struct bytes variable);

bool provider_has_host(const struct provider *provider, const struct host *host);

/* The longest known prefix that `key` starts with, of any provider; empty if there is none. */
struct bytes catalogue_prefix(struct bytes key);

/* Whether a variable's name suggests that it holds a secret. */
bool name_looks_secret(struct bytes name);

/* Whether a text has a word that looks like a provider's key, or a URL with a password. */
bool text_has_key(struct bytes text);
bool text_may_hold_secret(struct bytes text);

/* Whether it is a name that a shell would take for a variable. */
bool name_is_variable(struct bytes name);
