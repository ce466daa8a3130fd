/* What each operating system does in its own way. Uses libc alone, for the helper's sake. */
#pragma once

#include <sys/types.h>

#include "base/core.h"

/* A path that executes this very program, even after an upgrade has replaced its file. */
const char *platform_own_image(void);

/* Where this program is installed, or NULL. */
char *platform_own_path(void);

void platform_name_process(const char *name);
void platform_die_with_parent(void);

/* Closes every descriptor from `first` up. */
void platform_close_from(int first);

/* A file that has no name and never touches a disk, or -1. */
int platform_memory_file(void);

/* A short path to `name` in an open folder, since a socket's path has room for about 100 bytes. */
MUST_CHECK bool platform_short_path(int folder, const char *name, char *out, size_t size);

/* Whether the other end of a Unix socket is run by our user, or by root. */
bool platform_peer_is_trusted(int socket, pid_t *pid);

/* Keeps our memory out of core dumps, and from other processes of our user. Ends at an exec. */
void platform_forbid_dumps(void);

/* Raises the limit on descriptors as far as it goes; and puts it back, for a program that we start
 * on the user's behalf. */
void platform_allow_many_descriptors(void);
void platform_restore_descriptor_limit(void);
size_t platform_descriptor_limit(void); /* as it was raised to */

/* Tells the service manager, if one waits for it, that we serve. */
void platform_announce_readiness(void);

/* For a process that takes and frees large buffers all the time: keeps a few of them from going
 * back to the system in between. */
void platform_keep_spare_memory(void);
void platform_return_spare_memory(void);

/* Gives an empty file the contents of another. The first shares their blocks, which not every file
 * system can; the second does that where it can, and copies them elsewhere. Both set errno. */
bool platform_reflink(int from, int to);
MUST_CHECK bool platform_copy_file(int from, int to);

/* Waits until all that was written to the file system of `fd` is on its disk. */
MUST_CHECK bool platform_sync_disk(int fd);
