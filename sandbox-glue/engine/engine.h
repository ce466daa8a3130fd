/* A container engine, Docker or Podman, driven through its command-line client. */
#pragma once

#include "config/config.h"
#include "state/sandbox_spec.h"

#define WRAPPER_NAME  "hermes-egress-docker"
#define SANDBOX_LABEL "hermes-egress.sandbox"

/* `kind` is "docker", "podman", or NULL for whichever there is. Never finds our own wrapper. */
char *engine_find(const struct config *config, const char *kind, struct error *error);

/* `out` may be NULL. */
MUST_CHECK bool engine_call(const char *engine, strv arguments, struct buf *out,
                            struct error *error);
bool engine_try(const char *engine, strv arguments); /* for what may have happened already */
MUST_CHECK bool engine_answers(const char *engine, struct error *error);

struct image {
    char *id;
    struct strvec entrypoint, command, environment;
    bool has_workdir;
    bool has_own_user; /* one other than root */
};

MUST_CHECK bool engine_inspect_image(const char *engine, const char *name, struct image *out,
                                     struct error *error);

/* The same, pulling it if it is not here. */
MUST_CHECK bool engine_get_image(const char *engine, const char *name, struct image *out,
                                 struct error *error);
void image_set_entrypoint(struct image *image,
                          const char *program); /* as --entrypoint; takes NULL */
void image_free(struct image *image);

bool user_is_root(const char *user);

/* Its entrypoint is s6's /init, which has to be pid 1. */
bool image_has_own_init(const struct image *image);

enum container_state { CONTAINER_GONE, CONTAINER_STOPPED, CONTAINER_RUNNING };

/* Fails if the engine does not answer, rather than take that for a container that is gone. */
MUST_CHECK bool engine_container_state(const char *engine, const char *container,
                                       enum container_state *out, struct error *error);

/* Notes in a sandbox's spec which engine has its container, and how that one is reached. */
void engine_note(const char *engine, struct sandbox_spec *spec);

/* Makes this process reach that same engine, and returns its client. */
const char *engine_of(const struct sandbox_spec *spec);

struct engine_traits {
    bool is_podman, is_rootless;
    bool limits_cpu, limits_memory, limits_pids, limits_disk;
    double cores;
    bool is_elsewhere; /* descriptors cannot cross to its containers */
    bool is_remote;    /* nor are its files ours */
    bool has_selinux;  /* which denies its containers the link's socket */
    bool is_snap;
    const char *machine; /* as helper_machine() names it; NULL for our own */
};

/* Asking takes long, so the answer is kept in the state for a day. `image` is one that is here. */
MUST_CHECK bool engine_traits(const char *engine, const char *image, struct engine_traits *out,
                              struct error *error);

bool engine_is_remote(const char *engine); /* that one trait, which needs no image */

/* True the first time that it is asked about a topic for an engine, and never again. */
bool engine_is_unreported(const char *engine, const char *topic);
