/* What a sandbox is. A launcher merges the defaults, the config and its flags into this once. It is
 * saved as record.json in the sandbox's folder, for later launchers and for each daemon. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/strvec.h"

/* It owns its strings, any of which may be NULL. A new field also needs a row in sandbox_spec.c. */
struct sandbox_spec {
    char *backend, *image;
    char *machine; /* its architecture, where that may not be ours */
    bool exists;   /* it was read from a file; otherwise all of it starts empty */

    /* What the daemon grants it. */
    bool is_air_gap;
    bool has_own_ca;         /* one of an earlier release trusts the daemon's */
    bool asks, checks_fetch; /* even where the config does not say so */
    bool is_limited;         /* to the credentials of `only` */
    struct strvec only;
    struct strvec allow;       /* further hosts */
    struct strvec login_hosts; /* further ones, at which it may use a login of its own */
    struct strvec host_ports;  /* of the host's loopback, which it may reach */
    struct strvec published;   /* HOSTPORT:PORT */
    char *budget;              /* in dollars; without one, the config's applies */
    millis created;            /* what it has spent is counted from then */
    char *push_credential, *push_repository; /* for --push */
    char *project, *project_rules;           /* its folder, and the trusted text of its file */
    millis tokens_expire;                    /* by the wall clock; 0 for never */

    struct strvec unreported; /* HOST/PATH, whose refusal is not worth telling the user */

    /* How long it lasts. */
    bool is_durable;         /* it outlives its launchers; otherwise the daemon clears it away */
    bool is_exclusive;       /* it is named, but runs one command at a time */
    bool is_persistent;      /* its files are kept on the host */
    millis lifetime;         /* how long it may be idle; 0 for ever */
    struct strvec flags;     /* --NAME=VALUE, for those of `run` that a named one remembers */
    struct strvec variables; /* NAME=VALUE, as its -e flags came in */

    /* Its container, if it has a lasting one. */
    char *engine, *container, *container_id;
    struct strvec engine_environment; /* NAME=VALUE, by which that engine is reached */
    bool is_remote, streams;          /* the second says that it has the stream link */
    struct strvec made_with;          /* WHAT=VALUE, for the settings that cannot change later */
    struct strvec guarded;            /* the read-only files that each command checks first */
    char *guarded_stamp; /* of those files on the host, when they were last seen to be protected */

    /* For a container that Hermes made through the Docker wrapper. */
    bool is_wrapped;
    struct strvec volumes;
    struct strvec left_out;      /* NAME=NOTICE, for each variable that `exec` has left out */
    struct strvec left_out_told; /* the names of those that the model was told of */
};

#define AUTO_SANDBOX_SPEC CLEANUP(sandbox_spec_release) struct sandbox_spec

/* Neither returns NULL. The result does not `exist` if the name or the path is NULL, or if there is
 * no file that this release can read. */
struct sandbox_spec *sandbox_spec_load(const char *sandbox);
struct sandbox_spec *sandbox_spec_read(const char *path);

/* The first takes the state's lock, unless nothing has changed. */
MUST_CHECK bool sandbox_spec_save(const char *sandbox, const struct sandbox_spec *spec,
                                  struct error *error);
MUST_CHECK bool sandbox_spec_write(const char *path, const struct sandbox_spec *spec,
                                   struct error *error);

/* Whether no launcher holds the sandbox, and it is not meant to outlive them. */
bool sandbox_is_abandoned(const char *sandbox);

struct sandbox_spec *sandbox_spec_copy(const struct sandbox_spec *spec);
bool sandbox_spec_equal(const struct sandbox_spec *a, const struct sandbox_spec *b);
void sandbox_spec_release(struct sandbox_spec **spec);
