/* Files that are read within a limit and replaced whole or not at all. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/error.h"

/* Writes all of `data` to a blocking descriptor. Sets errno on failure. */
bool fd_write(int fd, struct bytes data);

/* Reads to the end. Sets errno on failure: EFBIG past `limit`. */
MUST_CHECK bool fd_read(int fd, size_t limit, struct buf *out);

bool file_exists(const char *path);
bool folder_exists(const char *path);
/* A number that changes when the file does; 0 if it is not there. */
uint64_t file_stamp(const char *path);

MUST_CHECK bool file_read(const char *path, size_t limit, struct buf *out, struct error *error);

/* As file_read(), but a file that is not there is empty. */
MUST_CHECK bool file_read_optional(const char *path, size_t limit, struct buf *out,
                                   struct error *error);

/* The writer of a named pipe has `patience` to come and to finish. With 0, and for the functions
 * above, that is 30 s. */
MUST_CHECK bool file_read_within(const char *path, size_t limit, millis patience, struct buf *out,
                                 struct error *error);

/* Durable and atomic; the file has `mode` from its first byte. A symbolic link is followed, as
 * people keep such files in a dotfiles folder. Writers of one path must hold a common lock. */
MUST_CHECK bool file_replace(const char *path, struct bytes data, mode_t mode, struct error *error);

struct file_content {
    const char *path;
    struct bytes data;
    mode_t mode;
};

/* The same for several files, in this order. All are written before the first takes its place, so
 * a full disk changes none. */
MUST_CHECK bool files_replace(const struct file_content *files, size_t count, struct error *error);

/* A new file that need not survive a crash. */
MUST_CHECK bool file_create(const char *path, struct bytes data, mode_t mode, struct error *error);

/* Makes the folder with `mode`, and its missing parents with 0700. */
MUST_CHECK bool folder_make(const char *path, mode_t mode, struct error *error);

/* Removes a tree of any depth, with its read-only folders. Follows no link and enters no mount. */
bool folder_remove(const char *path);

char *path_join(const char *folder, const char *name);
char *path_folder(const char *path);

/* Expands a leading ~ and makes the path absolute from `base`, or from the current folder. */
char *path_resolve(const char *path, const char *base);
