/* Works out what a change to a copy means for the project, where the user may have made edits too.
 * It only reads the project. */
#pragma once

#include "sandbox-glue/copy/store.h"
#include "sandbox-glue/workspace/beneath.h"

/* A zeroed one is empty. */
struct merge {
    char *present, *merged;    /* trees, which are true of the project at the changed paths */
    struct differences writes; /* from one to the other */
    struct strvec conflicts;   /* if there are any, the rest means nothing */
};

#define AUTO_MERGE CLEANUP(merge_free) struct merge

/* Merges the change from the tree `from` to the tree `to`. */
MUST_CHECK bool merge_plan(const struct copy *copy, const char *from, const char *to,
                           struct merge *out, struct error *error);

/* Fails if a file that is to be written is no longer as the plan found it. */
MUST_CHECK bool merge_check_present(const struct copy *copy, struct beneath *project,
                                    const struct merge *merge, struct error *error);
void merge_free(struct merge *merge);
