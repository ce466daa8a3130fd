#include "proxy/net/descriptors.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/platform.h"

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(MOST_DESCRIPTORS * sizeof(int))];
};

ssize_t descriptors_send(int socket, const void *data, size_t size, const struct descriptors *fds)
{
    union control control;
    struct iovec part = {(void *)data, size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};

    if (!fds || !fds->count)
        return send(socket, data, size, MSG_NOSIGNAL); /* a worker may not call sendmsg */

    size_t length = fds->count * sizeof(int);
    memset(&control, 0, sizeof control);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    control.header.cmsg_len = (socklen_t)CMSG_LEN(length);
    memcpy(CMSG_DATA(&control.header), fds->items, length);
    message.msg_control = &control;
    message.msg_controllen = (socklen_t)CMSG_SPACE(length);
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

static bool collect(const struct cmsghdr *header, struct descriptors *fds)
{
    bool all_fit = true;
    for (size_t i = 0; i < (header->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
        int fd;
        memcpy(&fd, CMSG_DATA(header) + i * sizeof fd, sizeof fd);
        all_fit = fds->count < MOST_DESCRIPTORS;
        if (all_fit)
            fds->items[fds->count++] = fd;
        else
            close(fd);
    }
    return all_fit;
}

static ssize_t receive(int socket, void *data, size_t size, struct descriptors *fds, int flaws)
{
    union control control;
    struct iovec part = {data, size};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};

    ssize_t count = platform_receive(socket, &message);
    if (count < 0)
        return -1;

    bool is_whole = !(message.msg_flags & flaws);
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message); /* we ask for no other kind */
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
        is_whole = collect(header, fds) && is_whole;
    errno = is_whole ? errno : EMSGSIZE;
    return is_whole ? count : -1;
}

ssize_t descriptors_receive(int socket, void *data, size_t size, struct descriptors *fds)
{
    return receive(socket, data, size, fds, MSG_CTRUNC | MSG_TRUNC);
}

ssize_t descriptors_receive_some(int socket, void *data, size_t size, struct descriptors *fds)
{
    return receive(socket, data, size, fds, MSG_TRUNC);
}

void descriptors_close(struct descriptors *fds)
{
    for (size_t i = 0; i < fds->count; i++)
        if (fds->items[i] >= 0)
            close(fds->items[i]);
    fds->count = 0;
}
