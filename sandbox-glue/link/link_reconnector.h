/* A confined bridge can reach no socket by its path, yet must find each new daemon. The
 * reconnector, which reads nothing of the sandbox's, connects to that one link for it. */
#pragma once

/* Returns a socket, or -1. Each byte written to it is answered, in time, by one with a connection.
 * The reconnector ends when it is closed. */
int link_reconnector_start(const char *link);
