/* The parts of base/platform.h that both of its implementations have alike. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/platform.h"

#ifdef __linux__
#include <malloc.h>

/* The kernel adds a word to the name of a program that an upgrade has replaced. */
char *platform_own_path(void)
{
    static const char mark[] = " (deleted)";
    char path[PATH_MAX] = "";
    ssize_t end = readlink("/proc/self/exe", path, sizeof path - 1) - (ssize_t)strlen(mark);
    if (end > 0 && strcmp(path + end, mark) == 0)
        path[end] = '\0';
    return realpath(path, NULL);
}

bool platform_peer_is_trusted(int socket, pid_t *pid)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    *pid = peer.pid;
    return peer.uid == geteuid() || peer.uid == 0;
}

size_t platform_allocated_size(void *memory)
{
    return malloc_usable_size(memory);
}
#endif

static struct rlimit usual_limit;
static size_t raised_limit = SIZE_MAX;

/* macOS gives a hard limit that it does not grant. */
void platform_allow_many_descriptors(void)
{
    if (getrlimit(RLIMIT_NOFILE, &usual_limit) != 0)
        return;
    struct rlimit wanted = {usual_limit.rlim_max, usual_limit.rlim_max};
    if (wanted.rlim_cur == RLIM_INFINITY)
        wanted.rlim_cur = 1 << 16;
    while (wanted.rlim_cur > usual_limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &wanted) != 0)
        wanted.rlim_cur /= 2;
    raised_limit = (size_t)sysconf(_SC_OPEN_MAX);
}

void platform_restore_descriptor_limit(void)
{
    if (usual_limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &usual_limit);
}

size_t platform_descriptor_limit(void)
{
    return raised_limit;
}
