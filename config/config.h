/* Parses egress.yaml into typed values. A config owns all that it points to, and only `run` changes
 * one, to lay its flags over it. Parsing does no I/O, so a worker can parse the same text as the
 * supervisor. */
#pragma once

#include "base/arena.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/host.h"
#include "base/money.h"
#include "config/catalogue.h"

#define ARRAY_OF(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
    }

/* Which requests a rule admits. NULL admits any. */
struct scope {
    strv methods, paths;
};

struct url {
    struct host host; /* with its port */
    const char *path;
    bool secure;
};

enum source_kind {
    SOURCE_NONE,
    SOURCE_ENV,
    SOURCE_FILE,
    SOURCE_COMMAND,
    SOURCE_BITWARDEN,
    SOURCE_DOTENV,
    SOURCE_LOGIN,
    SOURCE_KIND_COUNT
};

struct source {
    enum source_kind kind;
    strv variables; /* of the environment, a .env file or Bitwarden: the first that is set */
    const char *file;
    strv command;
    const char *profile; /* the section of an AWS credentials file */
    millis refresh;      /* 0 for never */
    millis time_limit;   /* 0 for the default */
};

/* At most `count` requests in any `window`. A count of 0 is no limit. */
struct rate {
    size_t count;
    millis window;
};

struct oauth_settings {
    const struct url *token_url;
    const char *client_id, *audience;
    strv scopes;
    bool secret_in_body;
};

struct host_list {
    struct host *items; /* patterns; a port of 0 means 443 and 80 */
    size_t count;
    bool is_written; /* in the config, rather than taken from the catalogue */
};

struct base_url {
    const char *variable, *text; /* as sandboxes get it */
    struct url url;
};

enum api { API_UNSTATED, API_OPENAI, API_ANTHROPIC, API_GEMINI };

struct periodic_budget {
    enum { BUDGET_NONE, BUDGET_DAILY, BUDGET_MONTHLY } period;
    money amount;
};

/* A setting whose default depends on the command. */
enum choice { CHOICE_UNSTATED, CHOICE_OFF, CHOICE_ON };

struct git_rule {
    strv repositories, branches; /* patterns; the second may be NULL */
    unsigned line;               /* 0 if it comes from --push */
};

struct credential {
    const char *name;
    strv variables; /* what a sandbox finds its token under: `name`, then its aliases */
    const struct provider *provider;
    bool follows_catalogue; /* in all that it has today; see compatibility.h */
    enum key_kind kind;
    struct source source;
    struct oauth_settings oauth;
    struct rate rate;
    enum api api;
    struct periodic_budget budget;
    strv unmetered; /* paths that a budget lets through though they cannot be metered */
    struct host_list hosts;
    ARRAY_OF(struct base_url) base_urls;
    struct places places;
    struct scope scope;
    const struct git_rule *git; /* or NULL */
    strv tools;                 /* patterns; NULL admits any */
    enum choice checks_fetch;
    bool optional, allows_foreign_keys, allows_new_keys, allows_plaintext;
    unsigned line;
};

/* An entry of `allow`, or of `deny`. */
struct allowance {
    struct host host;
    struct scope scope;
    bool is_tunnel;
    bool admits_git_fetch; /* which is a POST, whatever `methods` says */
    strv tools;            /* patterns; NULL admits any */
    const char *file;      /* NULL if it comes from a flag */
    unsigned line;
};

struct allowances {
    struct allowance *items;
    size_t count;
};

struct route {
    struct host from;  /* a pattern; a port of 0 means any */
    struct address to; /* a port of 0 keeps the request's */
};

/* An entry of `no_proxy`: a host with its subdomains, or else a range. */
struct bypass {
    struct host host;
    struct cidr range;
};

struct upstream_settings {
    struct host proxy; /* its name is empty if there is none */
    struct source proxy_auth;
    ARRAY_OF(struct bypass) no_proxy;
    const char *ca_file;
    ARRAY_OF(struct route) connect_to;
    ARRAY_OF(struct cidr) allow_cidrs, deny_cidrs;
};

struct sandbox_settings {
    const char *backend, *engine, *docker_image, *cwd, *ssh_host, *via;
    const char *modal_image, *modal_mode, *daytona_image, *vercel_image, *vercel_runtime;
    const char *python;              /* for the cloud adapters */
    millis max_lifetime;             /* at a vendor; 0 for its usual one */
    ARRAY_OF(struct address) probes; /* which a closed network must not reach */
    bool forces_stream;
    double cores; /* a limit of 0 is none, here and below */
    size_t memory_mb, disk_mb;
    millis lifetime, timeout;
    bool is_persistent, has_network, mounts_cwd, runs_as_host_user;
    strv volumes, unsafe_mounts, extra_args, host_ports;
    strv environment; /* NAME=VALUE */
    strv forwarded, exposed;
    const char *budget; /* in dollars; NULL for none */
    strv only;          /* credentials; NULL for all */
    unsigned only_line;
};

/* An entry of `agents`. Each list may be NULL. */
struct agent_settings {
    const char *name;
    strv command;     /* the program and its first arguments */
    strv keys;        /* credentials, of which it gets the first that has a key */
    strv environment; /* NAME=VALUE */
    strv allow;       /* further hosts */
    strv bring;       /* files and folders, from the user's home */
};

/* What is not set here is taken from Hermes' `secrets.bitwarden`. */
struct bitwarden_settings {
    const char *project_id, *server_url, *access_token_env;
};

/* For the addresses of `listen` that are not on loopback. Without files, our CA signs a leaf. */
struct listener_tls {
    bool is_on;
    const char *certificate, *key;
};

struct limits {
    size_t head_bytes, buffered_body_bytes, connections, memory;
    millis head_timeout, silence_timeout;
    size_t audit_bytes, audit_files;       /* of one file, and how many rotated ones are kept */
    size_t returned_bytes, returned_files; /* by which a remote sandbox may grow its folders here */
};

/* An entry of `prices`, in dollars for a million tokens. NULL where it is not set. */
struct model_price {
    const char *model, *input, *output, *cached_input, *cache_write;
};

struct ledger_settings {
    const char *url;  /* NULL for SQLite in the state folder */
    struct host host; /* with its port */
    const char *user, *database;
    bool secure;
    struct source password;
};

/* What a project's file sets, besides its rules. Each may be NULL. */
struct project_settings {
    const char *file;
    struct bytes text; /* normalized */
    strv only, include, host_ports;
    const char *image, *budget;
};

struct config {
    struct arena arena;
    const char *file;
    struct bytes text; /* normalized */

    ARRAY_OF(struct address) listen;
    struct listener_tls listen_tls;
    const struct address *metrics; /* NULL for none */
    size_t workers;
    ARRAY_OF(struct credential) credentials;
    struct allowances allow, deny;
    enum choice asks; /* about unknown hosts */
    struct upstream_settings upstream;
    struct sandbox_settings sandbox;
    ARRAY_OF(struct agent_settings) agents;
    struct bitwarden_settings bitwarden;
    struct limits limits;
    ARRAY_OF(struct model_price) prices;
    struct ledger_settings ledger;
    struct project_settings project;
};

#define AGENT_BRANCHES       "agent/*" /* what --push grants */
#define PROJECT_FILE         "hermes-egress.yaml"
#define LARGEST_CONFIG       MIB
#define LARGEST_PROJECT_FILE (64 * KIB)
enum { MOST_LISTENERS = 16, MOST_AUDIT_FILES = 100, MOST_NETWORK_PROBES = 8 };

struct config *config_parse(struct bytes text, const char *file, struct error *error);

/* Reads the state folder's config, whose absence is an error that points to `setup`. */
struct config *config_load(struct error *error);

/* The same; or, before the first `setup`, a config with nothing in it. */
struct config *config_load_or_empty(struct error *error);

/* Adds the rules of a project's file, and fills in `project`. If its tunnels clash with the
 * config's credentials, it fails, but has added the denials. */
MUST_CHECK bool config_add_project(struct config *config, struct bytes text, const char *file,
                                   struct error *error);

/* What holds where the config is silent, as YAML. */
extern const char config_defaults[];

void config_free(struct config *config);
void config_release(struct config **config);

#define AUTO_CONFIG CLEANUP(config_release) struct config

/* By its name or an alias. */
const struct credential *config_credential(const struct config *config, struct bytes variable);

bool credential_serves_models(const struct credential *credential);

/* Whether one of its hosts covers this one. No port stands for 443 and 80. */
bool credential_has_host(const struct credential *credential, const struct host *host);

/* Whether a credential or an entry of `allow` has this very name, and not only a wildcard. */
bool config_names_host(const struct config *config, const char *name);

/* The credentials' own names for a list that may use aliases. Fails on one that is not there. */
MUST_CHECK bool config_name_credentials(const struct config *config, strv listed,
                                        struct strvec *out, struct error *error);

/* A path that the config names, made absolute. */
char *config_resolve_path(const struct config *config, const char *path);

/* Lays one flag of `run` over the `sandbox` section, before anything reads it. */
MUST_CHECK bool config_override_sandbox(struct config *config, const char *key, const char *value,
                                        struct error *error);

/* The keys of that section that Hermes has under `terminal:`. */
void config_hermes_keys(struct strvec *out);
