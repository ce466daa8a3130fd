#include "base/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define CLONE_FILE _IOW(0x94, 9, int) /* FICLONE, for which musl has no header */

const bool platform_is_linux = true;

const char *platform_own_image(void)
{
    return "/proc/self/exe";
}

void platform_name_process(const char *name)
{
    prctl(PR_SET_NAME, name);
}

void platform_die_with_parent(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* When one end of a pipe is closed, the kernel signals the owner of the other. */
void platform_kill_group_with_us(const int ends[2], pid_t group)
{
    for (size_t i = 0; i < 2; i++) {
        fcntl(ends[i], F_SETOWN, -group);
        fcntl(ends[i], F_SETSIG, SIGKILL);
        fcntl(ends[i], F_SETFL, group ? O_ASYNC : 0);
    }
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

int platform_open_regular(const char *path)
{
    struct stat status;
    char same[sizeof "/proc/self/fd/2147483647"];
    int held = open(path, O_PATH | O_CLOEXEC); /* holds on to the file without opening it */
    if (held < 0)
        return -1;
    snprintf(same, sizeof same, "/proc/self/fd/%d", held);
    int fd = fstat(held, &status) == 0 && S_ISREG(status.st_mode)
                 ? open(same, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                 : -1;
    close(held);
    return fd;
}

int platform_socket(int domain, int type, enum blocking blocking)
{
    return socket(domain, type | SOCK_CLOEXEC | (blocking ? 0 : SOCK_NONBLOCK), 0);
}

int platform_accept(int listener)
{
    return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

bool platform_socket_pair(int ends[2], enum blocking blocking)
{
    int type = SOCK_STREAM | SOCK_CLOEXEC | (blocking ? 0 : SOCK_NONBLOCK);
    return socketpair(AF_UNIX, type, 0, ends) == 0;
}

bool platform_pipe(int ends[2], enum blocking blocking)
{
    return pipe2(ends, O_CLOEXEC | (blocking ? 0 : O_NONBLOCK)) == 0;
}

ssize_t platform_receive(int socket, struct msghdr *message)
{
    return recvmsg(socket, message, MSG_CMSG_CLOEXEC);
}

static int option_of(int fd, int name)
{
    int value;
    return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}) == 0 ? value : -1;
}

enum socket_kind platform_socket_kind(int fd)
{
    switch (option_of(fd, SO_PROTOCOL)) {
    case IPPROTO_TCP:
        return option_of(fd, SO_ACCEPTCONN) > 0 ? SOCKET_TCP_LISTENER : SOCKET_TCP;
    case IPPROTO_UDP:
        return SOCKET_UDP;
    default:
        return option_of(fd, SO_DOMAIN) == AF_UNIX && option_of(fd, SO_TYPE) == SOCK_STREAM
                   ? SOCKET_UNIX_STREAM
                   : SOCKET_OTHER;
    }
}

bool platform_await_hangup(int socket, int timeout)
{
    return poll(&(struct pollfd){socket, POLLRDHUP, 0}, 1, timeout) > 0;
}

bool platform_attach_unix(int fd, const char *folder, const char *name, socket_attach *attach)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int held = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (held < 0)
        return false;
    errno = ENAMETOOLONG;
    bool is_attached = snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s",
                                held, name) < (int)sizeof address.sun_path &&
                       attach(fd, (struct sockaddr *)&address, sizeof address) == 0;
    close(held);
    return is_attached;
}

int platform_signal_file(const sigset_t *signals)
{
    sigprocmask(SIG_BLOCK, signals, NULL);
    return signalfd(-1, signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

int platform_read_signal(int fd)
{
    struct signalfd_siginfo info;
    return read(fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

int platform_await_signal(const sigset_t *signals, const struct timespec *timeout, bool *is_typed)
{
    siginfo_t info;
    if (sigtimedwait(signals, &info, timeout) <= 0)
        return 0;
    *is_typed = info.si_code == SI_KERNEL;
    return info.si_signo;
}

void platform_forbid_dumps(void)
{
    prctl(PR_SET_DUMPABLE, 0);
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
    return ioctl(to, CLONE_FILE, from) == 0;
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
