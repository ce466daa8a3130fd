/* Making sockets. Each function that returns one sets errno and returns -1 on failure. */
#pragma once

#include <sys/types.h>

#include "base/address.h"

int socket_listen(const struct address *address);

/* For several sockets on one port. The first is made by socket_listen(), so that it finds out if
 * the port is taken, and then shares it. */
void socket_share_port(int fd);
int socket_listen_sharing(const struct address *address);

/* Unix sockets, at a path of any length. The listening one replaces its predecessor atomically, so
 * that a peer is refused meanwhile, but never finds the path missing. */
int socket_listen_unix(const char *path, int type, mode_t mode);
int socket_connect_unix(const char *path, int type); /* it does not block */

/* Its own address, and its peer's; zero if it has none. */
struct address socket_address(int fd);
struct address socket_peer(int fd);

/* Probes a silent peer, so that a NAT keeps the connection and a dead one is noticed. */
void socket_keep_alive(int fd);

void socket_set_blocking(int fd, bool blocking);

/* For a socket that an untrusted process has had too, and may have set to linger. It uses SIGALRM.
 */
void socket_close_at_once(int fd);
