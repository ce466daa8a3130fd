#include "proxy/net/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/platform.h"

static int listen_on(const struct address *address, bool joins)
{
    struct sockaddr_storage own;
    socklen_t size = address_to_socket(address, &own);
    AUTO_FD fd = platform_socket(own.ss_family, SOCK_STREAM, BLOCKING);
    if (fd < 0)
        return -1;

    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){joins}, sizeof(int));
    if (!address_is_v4(address))
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&own, size) != 0 || listen(fd, SOMAXCONN) != 0)
        return -1;
    return take_fd(&fd);
}

int socket_listen(const struct address *address)
{
    return listen_on(address, false);
}

int socket_listen_sharing(const struct address *address)
{
    return listen_on(address, true);
}

void socket_share_port(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int));
}

static int attach_unix(const char *path, int type, enum blocking blocking, socket_attach *attach)
{
    AUTO_STRING *folder = path_folder(path);
    AUTO_FD fd = platform_socket(AF_UNIX, type, blocking);
    return fd >= 0 && platform_attach_unix(fd, folder, strrchr(path, '/') + 1, attach)
               ? take_fd(&fd)
               : -1;
}

/* The socket is made at a draft's name, and gets its mode there. No link is followed, as a sandbox
 * may see the folder. */
int socket_listen_unix(const char *path, int type, mode_t mode)
{
    AUTO_STRING *draft = string_format("%s.new", path);
    unlink(draft);
    AUTO_FD fd = attach_unix(draft, type, BLOCKING, bind);
    if (fd < 0 || fchmodat(AT_FDCWD, draft, mode, AT_SYMLINK_NOFOLLOW) != 0 ||
        listen(fd, SOMAXCONN) != 0 || rename(draft, path) != 0)
        return -1;
    return take_fd(&fd);
}

int socket_connect_unix(const char *path, int type)
{
    return attach_unix(path, type, NONBLOCKING, connect);
}

static struct address address_by(int (*ask)(int, struct sockaddr *, socklen_t *), int fd)
{
    struct sockaddr_storage answer = {0};
    struct address address;
    if (ask(fd, (struct sockaddr *)&answer, &(socklen_t){sizeof answer}) != 0 ||
        !address_from_socket((struct sockaddr *)&answer, &address))
        return (struct address){0};
    return address;
}

struct address socket_address(int fd)
{
    return address_by(getsockname, fd);
}

struct address socket_peer(int fd)
{
    return address_by(getpeername, fd);
}

void socket_keep_alive(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){30}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){10}, sizeof(int));
}

void socket_set_blocking(int fd, bool blocking)
{
    int flags = fcntl(fd, F_GETFL);
    fcntl(fd, F_SETFL, blocking ? flags & ~O_NONBLOCK : flags | O_NONBLOCK);
}

static void interrupt(UNUSED int number)
{
}

/* Lingering ignores O_NONBLOCK, and only a signal ends it. */
void socket_close_at_once(int fd)
{
    static const struct itimerval soon = {{.tv_usec = 20000}, {.tv_usec = 20000}}, never;
    static bool is_prepared;
    if (!is_prepared)
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART},
                  NULL);
    is_prepared = true;
    setitimer(ITIMER_REAL, &soon, NULL);
    close(fd);
    setitimer(ITIMER_REAL, &never, NULL);
}
