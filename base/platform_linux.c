#include "base/platform.h"

#include <linux/fs.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

const char *platform_own_image(void)
{
    return "/proc/self/exe";
}

char *platform_own_path(void)
{
    return realpath(platform_own_image(), NULL);
}

void platform_name_process(const char *name)
{
    prctl(PR_SET_NAME, name);
}

void platform_die_with_parent(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void platform_close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    for (long fd = first, end = sysconf(_SC_OPEN_MAX); fd < end; fd++)
        close((int)fd);
}

int platform_memory_file(void)
{
    return memfd_create("hermes-egress", MFD_CLOEXEC);
}

bool platform_short_path(int folder, const char *name, char *out, size_t size)
{
    return snprintf(out, size, "/proc/self/fd/%d/%s", folder, name) < (int)size;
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

void platform_forbid_dumps(void)
{
    prctl(PR_SET_DUMPABLE, 0);
}

static struct rlimit usual_limit;

void platform_allow_many_descriptors(void)
{
    if (getrlimit(RLIMIT_NOFILE, &usual_limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){usual_limit.rlim_max, usual_limit.rlim_max});
}

void platform_restore_descriptor_limit(void)
{
    if (usual_limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &usual_limit);
}

size_t platform_descriptor_limit(void)
{
    return usual_limit.rlim_max ? usual_limit.rlim_max : SIZE_MAX;
}

/* sd_notify(3). A leading @ stands for the abstract namespace. */
void platform_announce_readiness(void)
{
    static const char message[] = "READY=1";
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;
    if (length == 0 || length > sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, length);
    if (*path == '@')
        address.sun_path[0] = '\0';

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    sendto(fd, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
    close(fd);
}

void platform_keep_spare_memory(void)
{
#ifdef M_TRIM_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 2 << 20);
#endif
}

void platform_return_spare_memory(void)
{
#ifdef M_TRIM_THRESHOLD
    malloc_trim(0);
#endif
}

bool platform_reflink(int from, int to)
{
    return ioctl(to, FICLONE, from) == 0;
}

bool platform_copy_file(int from, int to)
{
    ssize_t count = 0;
    if (!platform_reflink(from, to))
        while ((count = sendfile(to, from, NULL, 1024 * MIB)) > 0)
            ;
    return count == 0;
}

bool platform_sync_disk(int fd)
{
    return syncfs(fd) == 0;
}
