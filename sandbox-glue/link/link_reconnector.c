#include "sandbox-glue/link/link_reconnector.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/platform.h"
#include "base/process.h"
#include "proxy/net/packets.h"
#include "proxy/net/sockets.h"

enum { RETRY_MS = 25 };

static void reconnector(int bridge, const char *link)
{
    for (char request; read(bridge, &request, 1) == 1; platform_await_hangup(bridge, RETRY_MS)) {
        AUTO_DESCRIPTORS fds = {{-1}, 1};
        while ((fds.items[0] = socket_connect_unix(link, packet_socket_type)) < 0)
            if (platform_await_hangup(bridge, RETRY_MS))
                return;
        descriptors_send(bridge, &request, 1, &fds);
    }
}

int link_reconnector_start(const char *link)
{
    int ends[2];
    if (!platform_socket_pair(ends, BLOCKING))
        return -1;
    pid_t pid = fork();
    if (pid == 0) {
        process_detach(ends[1]);
        reconnector(STDIN_FILENO, link);
        _exit(0);
    }
    close(ends[1]);
    if (pid < 0)
        release_fd(&ends[0]);
    return ends[0];
}
