/* Listing a folder, and what lies in one. */
#pragma once

#include <sys/stat.h>

#include "base/strvec.h"

/* Adds the path of each entry whose name does not start with a dot, in the order of the names, in
 * which 1.9 comes before 1.10. A folder that cannot be read has none. */
void folder_list(const char *folder, struct strvec *out);

/* The last part of a path, within `path`. */
const char *path_name(const char *path);

/* By name alone: what follows `folder` and its slash in `path`, "" for the folder itself, or NULL.
 */
const char *path_beneath(const char *path, const char *folder);

bool path_is_same_file(const struct stat *a, const char *path);

/* By identity, not by name, so that no link or second mount hides it. It holds for a file that does
 * not exist yet too, as it would show up inside once it did. */
bool path_is_within(const char *path, const char *folder);

struct file_identity {
    uint64_t device, inode;
};

struct file_identity file_identity_of(const struct stat *status);

/* What path_is_within() finds out about a path, for those that are compared with many others. */
struct location {
    bool exists;
    struct file_identity identity;
    struct buf ancestors; /* the identities of the file and of each folder that it is in */
};

#define AUTO_LOCATION CLEANUP(location_free) struct location

struct location location_of(const char *path);
bool location_is_within(const struct location *inner, const struct location *folder);
void location_free(struct location *location);
