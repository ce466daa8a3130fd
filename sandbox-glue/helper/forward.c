/* The stream link of a container. The engine's `exec` runs `forward` beside the container's first
 * program, which waits in `await` until the link is up. */
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/platform.h"
#include "sandbox-glue/helper/forwarder.h"
#include "sandbox-glue/helper/helper.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/link/loopback_listeners.h"

enum { PAUSE_US = 10000, PAUSES_A_SECOND = 100 };

/* One whose stream broke in silence still holds the ports. The lock lasts until we exit. */
static void succeed_predecessor(void)
{
    int fd = open(INSIDE_FOLDER "/carry.lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct flock holder = {.l_type = F_WRLCK};
    if (fcntl(fd, F_GETLK, &holder) == 0 && holder.l_type != F_UNLCK && holder.l_pid > 1)
        kill(holder.l_pid, SIGKILL);
    fcntl(fd, F_SETLKW, &(struct flock){.l_type = F_WRLCK});
}

int forward(UNUSED char **argv)
{
    static struct control_messages control;
    platform_allow_many_descriptors();
    succeed_predecessor();
    trust_install();
    resolver_install();
    if (!forwarder_begin(&control) || !forwarder_open(true, NULL))
        return EXIT_LAUNCH_FAILED;

    int proxy = loopback_listeners_bind(LINK_ADDRESS_BYTES, htons(LINK_PROXY_PORT), SOCK_STREAM);
    if (proxy < 0) {
        perror("cannot open the proxy port");
        return EXIT_LAUNCH_FAILED;
    }
    forwarder_serve_proxy(proxy);
    while (forwarder_turn(-1, -1, NULL))
        ;
    return 0;
}

int await_link(char **argv)
{
    long patience = strtol(argv[0], NULL, 10) * PAUSES_A_SECOND;
    for (long pauses = 0; patience == 0 || pauses < patience; pauses++, usleep(PAUSE_US)) {
        int fd = dial_transparent_listener(LINK_PROXY_PORT);
        if (fd >= 0) {
            close(fd);
            return argv[1] ? execute(argv + 1) : 0;
        }
    }
    fputs("hermes-egress: the stream link did not come up\n", stderr);
    return EXIT_LAUNCH_FAILED;
}
