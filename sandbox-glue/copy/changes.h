/* What a sandbox has done in a copy since it was made, or was last applied. */
#pragma once

#include "sandbox-glue/copy/commits.h"
#include "sandbox-glue/copy/scan.h"

/* A zeroed one is empty. */
struct changes {
    struct scan scan;
    struct commits commits;
    struct differences files;
    struct strvec held_back; /* the paths of the changed files that cannot come back */
    struct path_set undoing; /* the files that lose what the user had not committed */
    bool has_unapplied;      /* anything that `apply` has not brought, or could not */
};

#define AUTO_CHANGES CLEANUP(changes_free) struct changes

/* The copy is locked. */
MUST_CHECK bool changes_find(struct copy *copy, struct changes *out, struct error *error);
void changes_free(struct changes *changes);

/* Removes a copy that has no unapplied work and is not in use. True if it did. */
bool changes_remove_if_none(const char *name);

/* If a tool on the host runs a file by that name, or takes orders from it, which tool. Else NULL.
 */
const char *changes_run_by(const char *path);
