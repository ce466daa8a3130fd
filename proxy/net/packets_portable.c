/* Packets as records of one size on a stream, which a Unix socket takes whole or not at all. The
 * helper does not speak this, so every sandbox has the stream link. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "proxy/net/link_protocol.h"
#include "proxy/net/packets.h"

struct record {
    uint16_t size;
    char data[LINK_LARGEST_MESSAGE];
};

const int packet_socket_type = SOCK_STREAM;

ssize_t packet_send(int socket, const void *data, size_t size, const struct descriptors *fds)
{
    struct record record = {.size = (uint16_t)size_min(size, sizeof record.data)};
    memcpy(record.data, data, record.size);
    errno = EMSGSIZE;
    return size == record.size &&
                   descriptors_send(socket, &record, sizeof record, fds) == sizeof record
               ? record.size
               : -1;
}

ssize_t packet_receive(int socket, void *data, size_t size, struct descriptors *fds)
{
    struct record record;
    ssize_t count = descriptors_receive(socket, &record, sizeof record, fds);
    if (count <= 0)
        return count;
    errno = EMSGSIZE;
    if (count != sizeof record || record.size > size_min(size, sizeof record.data))
        return -1;
    memcpy(data, record.data, record.size);
    return record.size;
}
