/* Runs a command in a sandbox, from its flags to the report at its end. `run` is just this, and
 * `agent` adds steps of its own. */
#pragma once

#include "cli/launcher/run_flags.h"
#include "sandbox-glue/copy/copy.h"

struct launch;

/* Each is optional. */
struct launch_steps {
    /* The plan has its backend, which has not prepared it yet. */
    bool (*plan)(struct launch *launch, struct error *error);

    /* The spec is filled in, and the daemon is about to get it. */
    void (*grant)(struct launch *launch, struct sandbox_spec *spec);

    /* The sandbox has its tokens, and is about to start. */
    bool (*furnish)(struct launch *launch, struct admitted *admitted, struct error *error);
};

struct launch {
    const struct arguments *arguments;
    struct launch_steps steps;
    const char *agent;     /* the preset, if it is one's */
    const char *subfolder; /* of the project, to start in; or NULL */

    /* Of its tokens and its copy. Given beforehand, it names a sandbox that lasts only for this
     * command, and --name is not looked at. */
    char *name;

    struct config *config;
    struct strvec lasting;
    struct plan plan;
    struct registration sandbox;
    struct copy *copy;
};

/* Frees all that it puts into `launch`, and the name. */
MUST_CHECK bool launch_run(struct launch *launch, int *exit_code, struct error *error);

/* A name for a sandbox: the parts with dashes between them, in the characters that a name may have.
 * `prefix` may be NULL. */
char *launch_make_name(const char *prefix, const char *project, const char *suffix);
