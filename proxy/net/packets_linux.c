#include "proxy/net/packets.h"

#include <sys/socket.h>

const int packet_socket_type = SOCK_SEQPACKET;

ssize_t packet_send(int socket, const void *data, size_t size, const struct descriptors *fds)
{
    return descriptors_send(socket, data, size, fds);
}

ssize_t packet_receive(int socket, void *data, size_t size, struct descriptors *fds)
{
    return descriptors_receive(socket, data, size, fds);
}
