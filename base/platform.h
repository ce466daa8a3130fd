/* What each operating system does in its own way. The comments say what Linux does, and
 * platform_portable.c says where it does less. Uses libc alone, for the helper's sake. */
#pragma once

#include <signal.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <time.h>

#include "base/core.h"

/* Without Linux, a sandbox is in a virtual machine or on another one. */
extern const bool platform_is_linux;

/* A path that executes this very program, even after an upgrade has replaced its file. */
const char *platform_own_image(void);

/* Where this program is installed, also after an upgrade has replaced it; or NULL. */
char *platform_own_path(void);

void platform_name_process(const char *name);
void platform_die_with_parent(void);

/* However this process ends, even by SIGKILL, that group is killed. `ends` are both of a pipe that
 * is ours alone. A group of 0 undoes it. */
void platform_kill_group_with_us(const int ends[2], pid_t group);

/* Closes every descriptor from `first` up. */
void platform_close_from(int first);

/* A file that has no name and never touches a disk, or -1. */
int platform_memory_file(void);

/* Opens it for reading only if it is a regular file, even while others replace it. Or -1. */
int platform_open_regular(const char *path);

enum blocking { NONBLOCKING, BLOCKING };

/* As their POSIX namesakes, but no program that we start inherits what they make or receive. An
 * accepted socket does not block. */
int platform_socket(int domain, int type, enum blocking blocking);
int platform_accept(int listener);
bool platform_socket_pair(int ends[2], enum blocking blocking);
bool platform_pipe(int ends[2], enum blocking blocking);
ssize_t platform_receive(int socket, struct msghdr *message);

enum socket_kind { SOCKET_OTHER, SOCKET_TCP, SOCKET_TCP_LISTENER, SOCKET_UDP, SOCKET_UNIX_STREAM };
enum socket_kind platform_socket_kind(int fd);

/* Whether nothing more can come on it, after waiting that many milliseconds at most. */
bool platform_await_hangup(int socket, int timeout);

/* Calls bind() or connect() for a path of any length, though an address has room for 100 bytes. */
typedef int socket_attach(int fd, const struct sockaddr *address, socklen_t size);
MUST_CHECK bool platform_attach_unix(int fd, const char *folder, const char *name,
                                     socket_attach *attach);

/* A descriptor that those signals come to from now on; and the next one's number, or 0. */
int platform_signal_file(const sigset_t *signals);
int platform_read_signal(int fd);

/* Takes one of those, which are blocked, or returns 0. A typed one came from the terminal. */
int platform_await_signal(const sigset_t *signals, const struct timespec *timeout, bool *is_typed);

size_t platform_allocated_size(void *memory);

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
