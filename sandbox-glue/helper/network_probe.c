#include "sandbox-glue/helper/network_probe.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sandbox-glue/link/protocol.h"

enum { PATIENCE_MS = 1000, ROUNDS = 6, PAUSE_S = 1 };

static int begin(const char *text)
{
    struct sockaddr_storage peer = {0};
    struct sockaddr_in *v4 = (struct sockaddr_in *)&peer;
    struct sockaddr_in6 *v6 = (struct sockaddr_in6 *)&peer;
    const char *colon = strrchr(text, ':');
    char ip[INET6_ADDRSTRLEN];
    bool has_brackets = *text == '[';
    snprintf(ip, sizeof ip, "%.*s", (int)(colon - text) - 2 * has_brackets, text + has_brackets);
    v4->sin_port = htons((uint16_t)strtoul(colon + 1, NULL, 10));
    peer.ss_family = inet_pton(AF_INET, ip, &v4->sin_addr) == 1     ? AF_INET
                     : inet_pton(AF_INET6, ip, &v6->sin6_addr) == 1 ? AF_INET6
                                                                    : AF_UNSPEC;
    int fd = socket(peer.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&peer, sizeof peer) != 0 &&
        errno != EINPROGRESS) {
        close(fd);
        return -1;
    }
    return fd;
}

/* They are tried at once, and so share the patience. */
static const char *find_open(const char *const *addresses, size_t count)
{
    struct pollfd tries[MOST_PROBES + 1];
    const char *open = NULL;
    for (size_t i = 0; i < count; i++)
        tries[i] = (struct pollfd){begin(addresses[i]), POLLOUT, 0};
    for (size_t i = 0, patience = PATIENCE_MS; i < count; i++) {
        if (tries[i].fd < 0)
            continue;
        if (poll(&tries[i], 1, open ? 0 : (int)patience) == 0)
            patience = 0;
        open = !open && tries[i].revents == POLLOUT ? addresses[i] : open;
        close(tries[i].fd);
    }
    return open;
}

const char *network_probe(const char *const *addresses)
{
    static char api_server[100];
    const char *all[MOST_PROBES + 1], *open;
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");
    size_t count = 0;
    for (; addresses[count]; count++)
        all[count] = addresses[count];
    if (host && port) {
        snprintf(api_server, sizeof api_server, "%s:%s", host, port);
        all[count++] = api_server;
    }
    for (int round = 1; (open = find_open(all, count)) && round < ROUNDS; round++)
        sleep(PAUSE_S);
    return open;
}
