/* Brings the commits that a sandbox made into the copy's store.
 *
 * Its objects and refs are copied, as plain files, into an empty repository with no settings or
 * hooks. The store fetches from that one, as from a stranger's, so git checks every object. */
#pragma once

#include "sandbox-glue/copy/store.h"

/* The arguments of `git rev-list` that leave out what the project has. */
#define NOT_IN_PROJECT "--not", "--branches", "--remotes", "--tags", "--glob=refs/project/*"

/* A zeroed one is empty. */
struct commits {
    char *head;       /* NULL if the copy has none, or its .git cannot be read */
    size_t count;     /* that lead to the head, and that the project lacks */
    size_t elsewhere; /* on the copy's other branches, or in its stash */
    char *why_unread; /* if its .git has new objects, but is damaged */
};

/* Unless the head is wanted, git is run only if the copy has new objects. */
void commits_fetch(const struct copy *copy, bool wants_head, struct commits *out);
void commits_free(struct commits *commits);

/* Appends the git folders with work that no fetch brings: of submodules, and of added worktrees. */
MUST_CHECK bool commits_find_unfetched(const struct copy *copy, struct strvec *out,
                                       struct error *error);
