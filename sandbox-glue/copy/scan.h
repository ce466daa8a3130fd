/* Reads a copy's files into its store, as a tree. The sandbox may be changing them meanwhile.
 *
 * git is never pointed at the copy. We walk it without following links, and hand git the contents.
 * git reads the ignore rules and the index from files that we write. */
#pragma once

#include "base/path_set.h"
#include "sandbox-glue/copy/store.h"

/* `apply` stages its files in this folder of the project. */
#define STAGING_FOLDER ".hermes-egress-apply"

/* A zeroed one is empty. */
struct scan {
    char *tree;                  /* NULL if no file that could come back has ever changed */
    struct strvec held_back;     /* "ID PATH" for each changed file that cannot come back */
    struct path_set with_tokens; /* the changed files that hold a token */
};

/* The copy is locked. If there is a tree, the record has its `origin` and `base` afterwards. */
MUST_CHECK bool scan_take(struct copy *copy, struct scan *out, struct error *error);
void scan_free(struct scan *scan);

/* Makes `origin` and `base` where the record lacks them. */
MUST_CHECK bool scan_ensure_origin(struct copy *copy, struct error *error);

/* Whether a change to `path` never comes back. `withheld` holds the record's list of that name. */
bool scan_withholds(const struct path_set *withheld, const char *path);
