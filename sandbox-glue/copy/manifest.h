/* Each of the project's files as it was copied, and a stamp that tells whether it has changed. */
#pragma once

#include "base/table.h"
#include "sandbox-glue/copy/store.h"

/* A sandbox can set a file's time of modification, but not its time of change or its inode. */
struct stamp {
    uint64_t inode, size, changed;
};

struct stamp stamp_of(const struct stat *status);
bool stamp_proves_unchanged(const struct stamp *stamp, const struct stat *status);

struct manifest_entry {
    const char *path;
    struct version version; /* MODE_NONE for a file that is too large to be stored */
    struct stamp stamp;
    bool is_present; /* for a reader's own use */
};

/* A zeroed one is empty. */
struct manifest {
    struct manifest_entry *entries; /* sorted by path */
    size_t count;
    struct table by_path;
    struct buf text;
};

#define AUTO_MANIFEST CLEANUP(manifest_free) struct manifest

/* Entries are appended to a text in the order of their paths, which is then saved. */
void manifest_add(struct buf *text, const struct manifest_entry *entry);
MUST_CHECK bool manifest_save(const struct copy *copy, struct bytes text, struct error *error);

MUST_CHECK bool manifest_load(const struct copy *copy, struct manifest *out, struct error *error);
void manifest_free(struct manifest *manifest);
