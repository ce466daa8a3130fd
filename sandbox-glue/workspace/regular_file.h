/* Reads a file that we only search, and that somebody else may control. */
#pragma once

#include "base/buf.h"

/* False if it is unreadable, over `limit`, or not a regular file. A named pipe or a device is never
 * opened: that could block, use up what a password manager serves once, or act on hardware. */
MUST_CHECK bool regular_file_read(const char *path, size_t limit, struct buf *out);
