/* Files and trees in a copy's store, as git's objects. */
#pragma once

#include <sys/stat.h>

#include "sandbox-glue/copy/copy.h"

/* A larger file is copied, but its changes do not come back. */
#define LARGEST_STORED_FILE (256 * MIB)

enum { MODE_NONE = 0, MODE_FILE = 0100644, MODE_PROGRAM = 0100755, MODE_LINK = 0120000 };

struct object_id {
    char hex[65];
};

/* What stands at a path. A zeroed one is nothing. */
struct version {
    unsigned mode;
    struct object_id id;
};

struct object_id object_id_of(struct bytes hex);
bool version_equal(const struct version *a, const struct version *b);

/* git's mode for a file or a link; MODE_NONE for anything else. */
unsigned version_mode(const struct stat *status);

/* Any thread may. */
struct object_id store_blob_id(const struct copy *copy, struct bytes data);

/* Adds contents through `writer`, which starts zeroed. They are there once it is closed. */
MUST_CHECK bool store_add_blob(const struct copy *copy, struct git_pipe *writer, struct bytes data,
                               struct error *error);

/* Reads the objects that `ids` names, one on each line, in that order. A failure to read shows when
 * the reader is closed. */
MUST_CHECK bool store_open_reader(const struct copy *copy, struct bytes ids,
                                  struct git_pipe *reader, struct error *error);
MUST_CHECK bool store_read_next(struct git_pipe *reader, size_t limit, struct buf *out);

/* Edits for store_make_tree(). Sorted by their paths, they take the least time. */
void store_add_edit(struct buf *edits, const struct copy *copy, const char *path,
                    const struct version *version);

/* The id of the tree that `edits` make of `from`, which may be NULL for an empty one. */
char *store_make_tree(const struct copy *copy, const char *from, struct bytes edits,
                      struct error *error);

/* The id of a new commit, in the user's name where git knows it. `parent` may be NULL. */
char *store_make_commit(const struct copy *copy, const char *tree, const char *parent,
                        const char *message, struct error *error);

struct difference {
    const char *path;
    struct version old, new;
};

/* The paths at which two trees differ, in order. A zeroed one is empty. */
struct differences {
    struct difference *items;
    size_t count;
    struct buf text;
};

#define AUTO_DIFFERENCES CLEANUP(differences_free) struct differences

MUST_CHECK bool store_compare(const struct copy *copy, const char *old, const char *new,
                              struct differences *out, struct error *error);
void differences_free(struct differences *differences);

/* Makes an empty git directory. */
MUST_CHECK bool store_init(const struct copy *copy, const char *path, bool is_bare,
                           struct error *error);
