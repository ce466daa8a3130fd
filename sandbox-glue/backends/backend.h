/* The kinds of sandbox. Each is one file, and one row in backend.c. */
#pragma once

#include "sandbox-glue/engine/engine.h"
#include "sandbox-glue/engine/flags.h"
#include "sandbox-glue/launch/admission.h"
#include "sandbox-glue/launch/registration.h"
#include "sandbox-glue/link/folder_sync.h"
#include "sandbox-glue/workspace/mounts.h"
#include "state/sandbox_spec.h"

/* What `run` was asked for. Its flags have been laid over the config's `sandbox` section. */
struct plan {
    const struct config *config;
    const char *backend; /* NULL if none was named */
    const struct backend *kind;
    const char *name; /* NULL for a sandbox that lasts for this command */
    strv command;
    struct mounts mounts;
    char *project; /* the host's folder that /workspace shows; or NULL */
    bool has_copy; /* it shows a copy of that folder */
    char *workdir; /* where the command starts if no setting says; or NULL for the usual place */
    char *home;    /* HOME inside, if that is not the usual one. It is among the mounts */
    char *search_path; /* PATH inside, for a backend that shows the host's programs; or NULL */
    const char *asked_image; /* by a flag or by the project; or NULL */

    /* A remote sandbox can mount nothing of ours. Its copy and its home are synced instead, to
     * folders of their names under this path. */
    char *synced_path;
    struct {
        const char *name;
        char *source;
    } synced[MOST_SYNC_ROOTS + 1];
    millis time_limit;

    /* From prepare(). */
    char *engine; /* the program that makes or reaches the sandbox */
    char *image_name;
    bool streams;
    struct image image;
    struct engine_traits traits;
    struct engine_flags extra;
    struct strvec notices;
};

/* The groups of `run`'s flags that a backend can honour. */
enum {
    TAKES_PORTS = 1 << 0,
    TAKES_MOUNTS = 1 << 1, /* and air gaps */
    TAKES_IMAGE = 1 << 2,
    TAKES_ENGINE = 1 << 3, /* users, links and idle times */
    TAKES_SSH_HOST = 1 << 4,
    TAKES_VIA = 1 << 5,
    TAKES_COPY = 1 << 6,
    TAKES_NAME = 1 << 7,
    TAKES_LIMITS = 1 << 8,

    TAKES_OWN_SANDBOX = TAKES_PORTS | TAKES_MOUNTS | TAKES_COPY | TAKES_NAME,
};

/* What `sandbox` does with one that outlives its commands. */
struct lasting_ops {
    bool (*state)(const char *name, const struct sandbox_spec *spec, enum container_state *out,
                  struct error *error);
    bool (*stop)(const char *name, const struct sandbox_spec *spec, struct error *error);
    bool (*remove)(const char *name, const struct sandbox_spec *spec, bool will_purge,
                   struct error *error);

    /* Removes the files that it has kept. `origin` is the spec that it was made with. */
    bool (*purge)(const char *name, const struct sandbox_spec *origin, struct error *error);
};

struct backend {
    const char *name;
    unsigned takes;

    /* Checks what it can before any state is made. */
    bool (*prepare)(struct plan *plan, struct error *error);

    /* Optional. Fails if the named sandbox that the spec describes is not what the plan asks for.
     */
    bool (*compare)(const struct plan *plan, struct sandbox_spec *spec, struct error *error);

    /* Runs the command to its end. Of an unnamed sandbox it leaves nothing behind. */
    bool (*run)(const struct plan *plan, struct registration *sandbox,
                const struct admitted *admitted, int *exit_code, struct error *error);

    const char *warning; /* said on every run, if it isolates less than it might seem to */
    strv kept_variables; /* of the host's, without being asked for */

    /* Optional. Whether the sandbox is on another machine; by default, if it takes no mounts. */
    bool (*is_remote)(const struct plan *plan);
    const struct lasting_ops *lasting; /* NULL if none outlives its commands */
    bool runs_one_command;             /* at a time, even in a lasting sandbox */
};

extern const struct backend *const backends[]; /* ends with NULL */

/* The one that the plan names; or else an engine, or bubblewrap where there is none. */
const struct backend *backend_choose(struct plan *plan, struct error *error);

/* Those of the backend that made it. The spec need not exist. */
const struct lasting_ops *backend_lasting_ops(const struct sandbox_spec *spec);

bool plan_is_remote(const struct plan *plan);

/* Gives a sandbox a folder of our state to write to, and returns where it has that: mounted at
 * `target`, or synced under that name. */
char *plan_add_own_folder(struct plan *plan, const char *sandbox, const char *name,
                          const char *source, const char *target);

/* A name for a sandbox on a machine or in an account that others use too. */
char *remote_name(const char *sandbox);

/* Takes a named sandbox for one command alone. Fails if it is a lasting container. */
MUST_CHECK bool backend_take_exclusively(const char *name, struct sandbox_spec *spec,
                                         struct error *error);

/* After this long, whoever hosts the sandbox is to end it, in case we cannot. `usual` applies if no
 * setting says. */
millis plan_longest_life(const struct plan *plan, millis usual);

/* Where the command starts; it may begin with ~. NULL if nothing says. */
char *plan_workdir(const struct plan *plan);

static inline const char *plan_home(const struct plan *plan)
{
    return plan->home ? plan->home : "/root";
}

MUST_CHECK bool plan_need_command(const struct plan *plan, struct error *error);

static inline bool plan_is_air_gap(const struct plan *plan)
{
    return !plan->config->sandbox.has_network || plan->extra.is_air_gap;
}

void plan_free(struct plan *plan);

extern const struct backend docker_backend, podman_backend, bwrap_backend, apptainer_backend,
    singularity_backend, ssh_backend, exec_backend, kubernetes_backend, modal_backend,
    daytona_backend, vercel_backend, local_backend;
