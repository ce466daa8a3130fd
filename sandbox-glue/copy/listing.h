/* Decides what goes into a copy: what git would see, the dependency folders, and the history. */
#pragma once

#include "base/path_set.h"
#include "sandbox-glue/copy/manifest.h"

enum item_kind {
    ITEM_PROJECT,    /* its changes come back */
    ITEM_DEPENDENCY, /* they do not */
    ITEM_DOTENV,     /* it is not copied, but written anew */
    ITEM_OBJECTS,    /* a file of git's objects, which the store gets too */
};

struct item {
    enum item_kind kind;
    char *path;   /* in the copy */
    char *source; /* for ITEM_OBJECTS; the others have the same path in the project */
    mode_t mode;
    struct timespec modified;
    size_t size;

    struct manifest_entry copied; /* from the transfer */
};

/* The project's own repository, or one that is nested in it. */
struct repository {
    char *path;          /* "" for the project's own */
    char *common_folder; /* .git, or for a linked worktree the main one's */
    char *object_format;
    struct buf entries; /* its index, as `git ls-files -s -t -z` prints it */
    struct buf refs;    /* as a packed-refs file has them */
};

/* A zeroed one is empty. */
struct listing {
    struct item *items; /* sorted by path */
    size_t count;
    uint64_t disk_needed;

    struct repository *repositories;
    size_t repository_count;
    bool has_ignore_rules;

    struct table indexed;         /* the ids of the blobs that those indexes name */
    struct path_set dependencies; /* the topmost paths of ITEM_DEPENDENCY */
    struct strvec ignored;        /* left out */
    struct strvec secrets;        /* left out: a path, and then what it is */
};

#define AUTO_LISTING CLEANUP(listing_free) struct listing

/* `included` are ignored paths that are wanted. `secrets` is as from sensitive_list_secrets(). */
MUST_CHECK bool listing_make(const char *project, strv included, strv secrets, struct listing *out,
                             struct error *error);
void listing_free(struct listing *listing);

struct index_entry {
    struct bytes record; /* as `git update-index --index-info` takes it */
    struct bytes id, path;
    bool is_submodule, is_sparse;
};

/* Consumes one of a repository's entries. */
struct index_entry index_entry_take(struct bytes *entries);
