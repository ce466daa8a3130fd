/* Reaches files beneath a folder whose contents somebody else controls, and may be changing.
 *
 * A path is opened one part at a time and no link is followed, so nothing outside the folder can be
 * reached. Paths are relative, and have no `..`. The functions set errno when they fail. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/strvec.h"

struct beneath {
    int root;

    /* The folder that was last opened, since paths mostly come in order. */
    char *last_path;
    int last;
};

#define AUTO_BENEATH CLEANUP(beneath_close) struct beneath
#define NO_BENEATH   ((struct beneath){.root = -1, .last = -1})

MUST_CHECK bool beneath_open(struct beneath *tree, const char *root, struct error *error);
void beneath_close(struct beneath *tree);

/* The folder that holds `path`, or -1. The descriptor is the tree's, and lasts until the next call.
 */
int beneath_parent(struct beneath *tree, const char *path, bool makes_folders);

/* Whether errno says that a path leads to nothing, or leads through a link or a file. */
bool beneath_is_absent(void);

MUST_CHECK bool beneath_stat(struct beneath *tree, const char *path, struct stat *status);

/* Opens a regular file for reading, or gives -1. */
int beneath_open_file(struct beneath *tree, const char *path);

/* Replace the contents of `out`. The first fails with EFBIG past `limit`. */
MUST_CHECK bool beneath_read(struct beneath *tree, const char *path, size_t limit, struct buf *out);
MUST_CHECK bool beneath_read_link(struct beneath *tree, const char *path, struct buf *out);

/* Adds the path of each entry of a folder; "" is the root. */
MUST_CHECK bool beneath_list(struct beneath *tree, const char *folder, struct strvec *out);

/* Creates a file and its folders, in place of any file or link. Gives it open, or -1. */
int beneath_create(struct beneath *tree, const char *path, mode_t mode);
MUST_CHECK bool beneath_write(struct beneath *tree, const char *path, struct bytes data,
                              mode_t mode);

/* Removes a file or a link. */
MUST_CHECK bool beneath_remove(struct beneath *tree, const char *path);

/* Removes a folder if it is empty. */
bool beneath_remove_folder(struct beneath *tree, const char *path);

/* Makes `path` and all above it real folders, in place of any file or link. */
MUST_CHECK bool beneath_force_folder(struct beneath *tree, const char *path);

/* The same for the folders above `path`. */
MUST_CHECK bool beneath_force_parents(struct beneath *tree, const char *path);

/* Joins two parts of such a path, of which the first may be empty. */
char *beneath_join(const char *folder, const char *name);
