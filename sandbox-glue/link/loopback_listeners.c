#include "sandbox-glue/link/loopback_listeners.h"

#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/platform.h"

int loopback_listeners_bind(const void *ip, uint16_t port, int type)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = port};
    memcpy(&address.sin_addr, ip, sizeof address.sin_addr);

    int fd = platform_socket(AF_INET, type, BLOCKING);
    if (fd < 0)
        return -1;
    if (type == SOCK_STREAM)
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        (type != SOCK_STREAM || listen(fd, SOMAXCONN) == 0))
        return fd;
    close(fd);
    return -1;
}

static int open_transparent_listener(struct loopback_listeners *loopback_listeners,
                                     const unsigned char *where)
{
    for (size_t i = 0; i < loopback_listeners->count; i++) {
        struct transparent_listener *transparent_listener =
            &loopback_listeners->transparent_listeners[i];
        if (transparent_listener->fd >= 0 &&
            memcmp(transparent_listener->where, where, LINK_TRANSPARENT_LISTENER_SIZE) == 0)
            return take_fd(&transparent_listener->fd);
    }

    uint16_t port;
    memcpy(&port, where + 4, sizeof port);
    int fd = loopback_listeners_bind(where, port, SOCK_STREAM);
    if (fd < 0 && !loopback_listeners->is_quiet)
        fprintf(stderr,
                "hermes-egress: port %u cannot be opened in this sandbox, so only clients "
                "that use HTTPS_PROXY reach it outside\n",
                ntohs(port));
    return fd;
}

void loopback_listeners_open(struct loopback_listeners *loopback_listeners, struct bytes wanted)
{
    struct transparent_listener transparent_listeners[LINK_MOST_TRANSPARENT_LISTENERS];
    size_t count =
        size_min(wanted.len / LINK_TRANSPARENT_LISTENER_SIZE, LINK_MOST_TRANSPARENT_LISTENERS);
    for (size_t i = 0; i < count; i++) {
        memcpy(transparent_listeners[i].where,
               bytes_take(&wanted, LINK_TRANSPARENT_LISTENER_SIZE).ptr,
               LINK_TRANSPARENT_LISTENER_SIZE);
        transparent_listeners[i].fd =
            open_transparent_listener(loopback_listeners, transparent_listeners[i].where);
    }

    for (size_t i = 0; i < loopback_listeners->count; i++)
        if (loopback_listeners->transparent_listeners[i].fd >= 0)
            close(loopback_listeners->transparent_listeners[i].fd);
    memcpy(loopback_listeners->transparent_listeners, transparent_listeners,
           count * sizeof(struct transparent_listener));
    loopback_listeners->count = count;
}

static int dial(const struct sockaddr *address, socklen_t size)
{
    int fd = platform_socket(address->sa_family, SOCK_STREAM, BLOCKING);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 2}, sizeof(struct timeval));
    if (connect(fd, address, size) == 0)
        return fd;
    close(fd);
    return -1;
}

/* A server that listens on "localhost" may have picked either family. */
int loopback_listeners_dial(struct bytes port)
{
    struct sockaddr_in v4 = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 v6 = {AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    memcpy(&v4.sin_port, port.ptr, size_min(port.len, sizeof v4.sin_port));
    v6.sin6_port = v4.sin_port;

    int fd = dial((struct sockaddr *)&v4, sizeof v4);
    return fd >= 0 ? fd : dial((struct sockaddr *)&v6, sizeof v6);
}
