#include "sandbox-glue/link/loopback_listeners.h"

#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

int doorway_bind(const void *ip, uint16_t port, int type)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = port};
    memcpy(&address.sin_addr, ip, sizeof address.sin_addr);

    int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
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

static int open_door(struct doorway *doorway, const unsigned char *where)
{
    for (size_t i = 0; i < doorway->count; i++) {
        struct door *door = &doorway->doors[i];
        if (door->fd >= 0 && memcmp(door->where, where, LINK_DOOR_SIZE) == 0)
            return take_fd(&door->fd);
    }

    uint16_t port;
    memcpy(&port, where + 4, sizeof port);
    int fd = doorway_bind(where, port, SOCK_STREAM);
    if (fd < 0 && !doorway->is_quiet)
        fprintf(stderr,
                "hermes-egress: port %u cannot be opened in this sandbox, so only clients "
                "that use HTTPS_PROXY reach it outside\n",
                ntohs(port));
    return fd;
}

void doorway_open(struct doorway *doorway, struct bytes wanted)
{
    struct door doors[LINK_MOST_DOORS];
    size_t count = size_min(wanted.len / LINK_DOOR_SIZE, LINK_MOST_DOORS);
    for (size_t i = 0; i < count; i++) {
        memcpy(doors[i].where, bytes_take(&wanted, LINK_DOOR_SIZE).ptr, LINK_DOOR_SIZE);
        doors[i].fd = open_door(doorway, doors[i].where);
    }

    for (size_t i = 0; i < doorway->count; i++)
        if (doorway->doors[i].fd >= 0)
            close(doorway->doors[i].fd);
    memcpy(doorway->doors, doors, count * sizeof(struct door));
    doorway->count = count;
}

static int dial(const struct sockaddr *address, socklen_t size)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 2}, sizeof(struct timeval));
    if (connect(fd, address, size) == 0)
        return fd;
    close(fd);
    return -1;
}

/* A server that listens on "localhost" may have picked either family. */
int doorway_dial(struct bytes port)
{
    struct sockaddr_in v4 = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 v6 = {AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    memcpy(&v4.sin_port, port.ptr, size_min(port.len, sizeof v4.sin_port));
    v6.sin6_port = v4.sin_port;

    int fd = dial((struct sockaddr *)&v4, sizeof v4);
    return fd >= 0 ? fd : dial((struct sockaddr *)&v6, sizeof v6);
}
