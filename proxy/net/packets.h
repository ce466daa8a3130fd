/* The link's socket: a Unix socket that keeps messages apart. Uses libc alone, since the helper
 * links it too. */
#pragma once

#include "proxy/net/descriptors.h"

extern const int packet_socket_type;

/* As descriptors_send() and descriptors_receive(), for up to LINK_LARGEST_MESSAGE bytes. */
ssize_t packet_send(int socket, const void *data, size_t size, const struct descriptors *fds);
ssize_t packet_receive(int socket, void *data, size_t size, struct descriptors *fds);
