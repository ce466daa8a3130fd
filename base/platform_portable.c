/* base/platform.h with POSIX alone, for macOS. `make PLATFORM=portable` builds it on Linux too. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/platform.h"
#include "base/thread.h"

/* These three have no portable form. Those for Linux are in platform_common.c. */
#ifdef __APPLE__
#include <mach-o/dyld.h>
#include <malloc/malloc.h>

char *platform_own_path(void)
{
    char path[PATH_MAX];
    return _NSGetExecutablePath(path, &(uint32_t){sizeof path}) == 0 ? realpath(path, NULL) : NULL;
}

bool platform_peer_is_trusted(int socket, pid_t *pid)
{
    uid_t user;
    return getsockopt(socket, SOL_LOCAL, LOCAL_PEERPID, pid, &(socklen_t){sizeof *pid}) == 0 &&
           getpeereid(socket, &user, &(gid_t){0}) == 0 && (user == geteuid() || user == 0);
}

size_t platform_allocated_size(void *memory)
{
    return malloc_size(memory);
}
#endif

const bool platform_is_linux = false;

/* After an upgrade this is the new program, whose workers the old daemon cannot use. */
const char *platform_own_image(void)
{
    static char *path;
    return path ? path : (path = platform_own_path());
}

void platform_name_process(UNUSED const char *name)
{
}

static pid_t parent;

static void *follow_parent(UNUSED void *unused)
{
    while (getppid() == parent)
        poll(NULL, 0, 500);
    raise(SIGKILL);
    return NULL;
}

void platform_die_with_parent(void)
{
    parent = getppid();
    if (!thread_start(&(pthread_t){0}, follow_parent, NULL))
        raise(SIGKILL);
}

/* The group runs on if we are killed. */
void platform_kill_group_with_us(UNUSED const int ends[2], UNUSED pid_t group)
{
}

void platform_close_from(int first)
{
    enum { BATCH = 1024 };
    struct pollfd batch[BATCH];
    for (long end = sysconf(_SC_OPEN_MAX); first < end; first += BATCH) {
        size_t count = size_min(BATCH, (size_t)(end - first));
        for (size_t i = 0; i < count; i++)
            batch[i] = (struct pollfd){first + (int)i, POLLIN, 0};
        poll(batch, (nfds_t)count, 0);
        for (size_t i = 0; i < count; i++) /* macOS calls an open device invalid too */
            if (batch[i].revents != POLLNVAL || batch[i].fd < BATCH)
                close(batch[i].fd);
    }
}

/* A program that another thread starts just before this inherits the descriptor. */
static int prepare(int fd, enum blocking blocking)
{
    if (fd >= 0) {
        int flags = fcntl(fd, F_GETFL);
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        fcntl(fd, F_SETFL, blocking ? flags & ~O_NONBLOCK : flags | O_NONBLOCK);
    }
    return fd;
}

int platform_socket(int domain, int type, enum blocking blocking)
{
    return prepare(socket(domain, type, 0), blocking);
}

int platform_accept(int listener)
{
    return prepare(accept(listener, NULL, NULL), NONBLOCKING);
}

bool platform_socket_pair(int ends[2], enum blocking blocking)
{
    return socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && prepare(ends[0], blocking) >= 0 &&
           prepare(ends[1], blocking) >= 0;
}

bool platform_pipe(int ends[2], enum blocking blocking)
{
    return pipe(ends) == 0 && prepare(ends[0], blocking) >= 0 && prepare(ends[1], blocking) >= 0;
}

ssize_t platform_receive(int socket, struct msghdr *message)
{
    ssize_t count = recvmsg(socket, message, 0);
    struct cmsghdr *header = count < 0 ? NULL : CMSG_FIRSTHDR(message);
    if (!header || header->cmsg_type != SCM_RIGHTS)
        return count;
    header->cmsg_len = (socklen_t)size_min(header->cmsg_len, message->msg_controllen);
    for (size_t at = CMSG_LEN(0); at + sizeof(int) <= header->cmsg_len; at += sizeof(int)) {
        int fd;
        memcpy(&fd, (char *)header + at, sizeof fd);
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    return count;
}

enum socket_kind platform_socket_kind(int fd)
{
    struct sockaddr_storage own = {0}, peer;
    int type;
    if (getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) != 0)
        return SOCKET_OTHER;
    if (own.ss_family != AF_INET && own.ss_family != AF_INET6)
        return own.ss_family == AF_UNIX && type == SOCK_STREAM ? SOCKET_UNIX_STREAM : SOCKET_OTHER;
    if (type != SOCK_STREAM)
        return type == SOCK_DGRAM ? SOCKET_UDP : SOCKET_OTHER;
    return getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0
               ? SOCKET_TCP
               : SOCKET_TCP_LISTENER;
}

bool platform_await_hangup(int socket, int timeout)
{
    return poll(&(struct pollfd){socket, POLLIN, 0}, 1, timeout) > 0 &&
           recv(socket, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) <= 0;
}

/* A long path is reached through a link, in a folder of our own. */
bool platform_attach_unix(int fd, const char *folder, const char *name, socket_attach *attach)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char own[] = "/tmp/hermes-egress-XXXXXX", link[sizeof own + 2];
    const int room = sizeof address.sun_path;
    if (snprintf(address.sun_path, sizeof address.sun_path, "%s/%s", folder, name) < room)
        return attach(fd, (struct sockaddr *)&address, sizeof address) == 0;
    if (!mkdtemp(own))
        return false;

    snprintf(link, sizeof link, "%s/l", own);
    errno = ENAMETOOLONG;
    bool is_attached =
        snprintf(address.sun_path, sizeof address.sun_path, "%s/%s", link, name) < room &&
        symlink(folder, link) == 0 && attach(fd, (struct sockaddr *)&address, sizeof address) == 0;
    int cause = errno;
    unlink(link);
    rmdir(own);
    errno = cause;
    return is_attached;
}

/* Signals that have been caught and not yet taken. The values are 1 + whether it was typed. */
static volatile sig_atomic_t caught[NSIG];
static int signal_pipe[2] = {-1, -1};

static void on_signal(int number, siginfo_t *info, UNUSED void *context)
{
    int cause = errno;
    caught[number] = 1 + (info->si_pid == 0);
    if (signal_pipe[1] >= 0 && write(signal_pipe[1], &(char){(char)number}, 1) < 0)
        caught[number] = 0;
    errno = cause;
}

static bool catch_signal(int number, struct sigaction *before)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    return sigaction(number, &action, before) == 0 && before->sa_sigaction != on_signal;
}

int platform_signal_file(const sigset_t *signals)
{
    if (!platform_pipe(signal_pipe, NONBLOCKING))
        return -1;
    for (int number = 1; number < NSIG; number++)
        if (sigismember(signals, number) == 1)
            catch_signal(number, &(struct sigaction){0});
    sigprocmask(SIG_UNBLOCK, signals, NULL);
    return signal_pipe[0];
}

int platform_read_signal(int fd)
{
    char number;
    return read(fd, &number, 1) == 1 ? number : 0;
}

static int take_caught(bool *is_typed)
{
    for (int number = 1; number < NSIG; number++)
        if (caught[number]) {
            *is_typed = caught[number] == 2;
            caught[number] = 0;
            return number;
        }
    return 0;
}

/* macOS drops a signal that is ignored by default even while it is blocked. So those keep their
 * handler, and one that may have been dropped before is reported as if it had come. */
int platform_await_signal(const sigset_t *signals, const struct timespec *timeout, bool *is_typed)
{
    struct sigaction before[NSIG];
    sigset_t during;
    sigprocmask(SIG_BLOCK, NULL, &during);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(signals, number) == 1) {
            sigdelset(&during, number);
            if (catch_signal(number, &before[number]) && number == SIGCHLD)
                caught[number] = 1;
        }

    int taken = take_caught(is_typed);
    if (!taken && pselect(0, NULL, NULL, NULL, timeout, &during) < 0)
        taken = take_caught(is_typed);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(signals, number) == 1 && number != SIGCHLD && number != SIGIO)
            sigaction(number, &before[number], NULL);
    return taken;
}

/* Its contents may reach the disk. */
int platform_memory_file(void)
{
    char path[PATH_MAX];
    const char *folder = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/hermes-egress-XXXXXX", folder && *folder ? folder : "/tmp");
    int fd = prepare(mkstemp(path), BLOCKING);
    if (fd >= 0)
        unlink(path);
    return fd;
}

/* What takes the file's place just after the check is opened, but is not waited for or read. */
int platform_open_regular(const char *path)
{
    struct stat status;
    int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
                 : -1;
    if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
        return fd;
    close(fd);
    return -1;
}

void platform_forbid_dumps(void)
{
    struct rlimit size;
    if (getrlimit(RLIMIT_CORE, &size) == 0)
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, size.rlim_max});
}

void platform_announce_readiness(void)
{
}

void platform_keep_spare_memory(void)
{
}

void platform_return_spare_memory(void)
{
}

bool platform_reflink(UNUSED int from, UNUSED int to)
{
    errno = ENOTSUP;
    return false;
}

bool platform_copy_file(int from, int to)
{
    char data[64 * KIB];
    ssize_t count;
    while ((count = read(from, data, sizeof data)) > 0)
        for (ssize_t done = 0, written; done < count; done += written)
            if ((written = write(to, data + done, (size_t)(count - done))) < 0)
                return false;
    return count == 0;
}

bool platform_sync_disk(int fd)
{
    sync();
    return fsync(fd) == 0;
}
