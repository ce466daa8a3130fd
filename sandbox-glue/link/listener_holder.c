#include "sandbox-glue/link/listener_holder.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/platform.h"
#include "proxy/net/link_protocol.h"
#include "proxy/net/packets.h"
#include "sandbox-glue/link/loopback_listeners.h"

enum { RETRY_MS = 25, PATIENCE_MS = 15000, LONGEST_DELAY_MS = 30000 };

/* Where the listener holder puts the two descriptors that it inherits. */
enum { PROXY_FD = 3, STARTER_FD = 4 };

struct listener_holder {
    enum listener_holder_kind kind;
    bool has_started;
    int dns;
    struct loopback_listeners loopback_listeners;
};

static bool offer(const struct listener_holder *listener_holder, int link)
{
    struct descriptors fds = {{PROXY_FD}, 1};
    if (listener_holder->dns >= 0)
        fds.items[fds.count++] = listener_holder->dns;
    for (size_t i = 0; i < listener_holder->loopback_listeners.count; i++)
        if (listener_holder->loopback_listeners.transparent_listeners[i].fd >= 0)
            fds.items[fds.count++] =
                listener_holder->loopback_listeners.transparent_listeners[i].fd;
    return packet_send(link, &(char){LINK_OFFER}, 1, &fds) == 1;
}

/* From here on, whoever reads the command's output must not have to wait for us too. */
static void announce(struct listener_holder *listener_holder)
{
    listener_holder->has_started = listener_holder->loopback_listeners.is_quiet = true;
    dup2(STDIN_FILENO, STDERR_FILENO);
    send(STARTER_FD, "!", 1, MSG_NOSIGNAL);
}

/* Waits for `link`, or for a moment if it is -1. Exits if whoever started us wants that. */
static void await(const struct listener_holder *listener_holder, int link)
{
    bool is_tied = listener_holder->kind == HOLDS_PROXY_PORT || !listener_holder->has_started;
    struct pollfd fds[] = {{link, POLLIN, 0}, {is_tied ? STARTER_FD : -1, POLLIN, 0}};
    while (poll(fds, COUNT(fds), link < 0 ? RETRY_MS : -1) < 0 && errno == EINTR)
        ;
    if (fds[1].revents)
        _exit(0);
}

static bool answer_dial(int link, struct bytes port)
{
    int fd = loopback_listeners_dial(port);
    AUTO_DESCRIPTORS fds = {{fd}, fd >= 0};
    return packet_send(link, &(char){LINK_DIALLED}, 1, &fds) == 1;
}

static void serve_worker(struct listener_holder *listener_holder, int link)
{
    for (;;) {
        char message[LINK_LARGEST_MESSAGE];
        await(listener_holder, link);
        ssize_t size = packet_receive(link, message, sizeof message, &(struct descriptors){0});
        if (size <= 0)
            return;

        if (message[0] == LINK_DIAL && size == 3 && !answer_dial(link, bytes_at(message + 1, 2)))
            return;
        if (message[0] == LINK_READY && !listener_holder->has_started)
            announce(listener_holder);
        if (message[0] == LINK_WANT && listener_holder->kind == HOLDS_ALL_PORTS)
            loopback_listeners_open(&listener_holder->loopback_listeners,
                                    bytes_at(message + 1, (size_t)size - 1));
        if (message[0] == LINK_WANT && !offer(listener_holder, link))
            return;
    }
}

static void turn_away(int listener)
{
    int client =
        poll(&(struct pollfd){listener, POLLIN, 0}, 1, 0) == 1 ? accept(listener, NULL, NULL) : -1;
    if (client >= 0)
        close(client);
}

/* A daemon that stays away this long has been stopped, and a failure is better than a hang. */
static void turn_all_away(const struct listener_holder *listener_holder)
{
    turn_away(PROXY_FD);
    for (size_t i = 0; i < listener_holder->loopback_listeners.count; i++)
        turn_away(listener_holder->loopback_listeners.transparent_listeners[i].fd);
}

static void arrange_descriptors(int proxy, int starter)
{
    int copies[] = {fcntl(proxy, F_DUPFD, STARTER_FD + 1), fcntl(starter, F_DUPFD, STARTER_FD + 1)};
    dup2(copies[0], PROXY_FD);
    dup2(copies[1], STARTER_FD);

    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    platform_close_from(STARTER_FD + 1);
}

static _Noreturn void keep(const char *link_folder, enum listener_holder_kind kind)
{
    const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = LINK_SOCKET_NAME};
    struct listener_holder listener_holder = {kind, .dns = -1};
    if (chdir(link_folder) != 0)
        _exit(1);
    if (kind == HOLDS_ALL_PORTS)
        listener_holder.dns =
            loopback_listeners_bind(LINK_ADDRESS_BYTES, htons(LINK_DNS_PORT), SOCK_DGRAM);

    for (int absences = 0;; await(&listener_holder, -1)) {
        int link = socket(AF_UNIX, packet_socket_type, 0);
        if (connect(link, (const struct sockaddr *)&address, sizeof address) == 0) {
            serve_worker(&listener_holder, link);
            absences = 0;
        } else if (absences < LONGEST_DELAY_MS / RETRY_MS) {
            absences++;
        } else {
            turn_all_away(&listener_holder);
        }
        close(link);
    }
}

int listener_holder_start(const char *link_folder, int proxy, enum listener_holder_kind kind)
{
    int pair[2];
    if (!platform_socket_pair(pair, BLOCKING))
        return -1;

    /* Forked twice, as the command must not inherit a child that it knows nothing of. */
    pid_t middle = fork();
    if (middle == 0) {
        if (setsid() < 0 || fork() != 0)
            _exit(0);
        platform_forbid_dumps();
        arrange_descriptors(proxy, pair[1]);
        keep(link_folder, kind);
    }
    close(pair[1]);
    if (middle > 0)
        waitpid(middle, NULL, 0);

    char mark;
    if (poll(&(struct pollfd){pair[0], POLLIN, 0}, 1, PATIENCE_MS) == 1 &&
        read(pair[0], &mark, 1) == 1)
        return pair[0];
    close(pair[0]);
    return -1;
}

void listener_holder_stop(int listener_holder)
{
    shutdown(listener_holder, SHUT_WR);
    poll(&(struct pollfd){listener_holder, POLLIN, 0}, 1, PATIENCE_MS);
    close(listener_holder);
}
