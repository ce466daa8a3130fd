#include "sandbox-glue/helper/forwarder.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sandbox-glue/link/loopback_listeners.h"
#include "sandbox-glue/link/mux.h"
#include "sandbox-glue/link/protocol.h"

enum { ACCEPTS_PER_TURN = 32, REST_MS = 50 };
enum { OWN, CONTROL, DNS, PROXY, FIRST_TRANSPARENT_LISTENER };

static struct {
    struct control_messages *control;
    struct loopback_listeners loopback_listeners;
    int proxy, dns;
    bool owns_network, has_transparent_listeners, is_resting;
} forwarder = {.proxy = -1, .dns = -1};

bool forwarder_begin(struct control_messages *control)
{
    signal(SIGPIPE, SIG_IGN);
    int end = control_messages_open(forwarder.control = control);
    if (end < 0 || !mux_begin(STDIN_FILENO, STDOUT_FILENO, NULL))
        return false;
    mux_open(MUX_STREAM_CONTROL, (struct mux_stream_ends){.from = end, .to = end});
    return true;
}

static void forward(const char *name, int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    mux_open(name, (struct mux_stream_ends){.from = fd, .to = fd});
}

static void accept_on(int listener, const char *name)
{
    for (int i = 0; i < ACCEPTS_PER_TURN && mux_has_room(); i++) {
        if (i && poll(&(struct pollfd){listener, POLLIN, 0}, 1, 0) != 1)
            return;
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        forwarder.is_resting = fd < 0;
        if (fd < 0)
            return;
        forward(name, fd);
    }
}

static void accept_at(const struct transparent_listener *transparent_listener)
{
    const unsigned char *at = transparent_listener->where;
    char name[sizeof "255.255.255.255:65535"];
    snprintf(name, sizeof name, "%d.%d.%d.%d:%d", at[0], at[1], at[2], at[3], at[4] << 8 | at[5]);
    accept_on(transparent_listener->fd, name);
}

static void open_transparent_listeners(struct bytes wanted)
{
    char kept[LINK_LARGEST_MESSAGE];
    size_t size = 0;
    for (struct bytes transparent_listener;
         (transparent_listener = bytes_take(&wanted, LINK_TRANSPARENT_LISTENER_SIZE)).len ==
         LINK_TRANSPARENT_LISTENER_SIZE;)
        if (forwarder.owns_network ||
            bytes_equal(bytes_first(transparent_listener, 4), BYTES(LOOPBACK_BYTES))) {
            memcpy(kept + size, transparent_listener.ptr, transparent_listener.len);
            size += transparent_listener.len;
        }
    loopback_listeners_open(&forwarder.loopback_listeners, bytes_at(kept, size));
    forwarder.has_transparent_listeners = forwarder.loopback_listeners.is_quiet = true;
}

/* The asker's address travels with the query and comes back with the answer. */
static void pass_query(void)
{
    char message[LINK_LARGEST_MESSAGE] = {LINK_QUERY};
    struct sockaddr_in asker = {0};
    ssize_t count =
        recvfrom(forwarder.dns, message + 1 + LINK_TRANSPARENT_LISTENER_SIZE, LINK_LARGEST_QUERY,
                 MSG_DONTWAIT, (struct sockaddr *)&asker, &(socklen_t){sizeof asker});
    memcpy(message + 1, &asker.sin_addr, sizeof asker.sin_addr);
    memcpy(message + 1 + sizeof asker.sin_addr, &asker.sin_port, sizeof asker.sin_port);
    if (count > 0)
        control_messages_send(
            forwarder.control,
            bytes_at(message, 1 + LINK_TRANSPARENT_LISTENER_SIZE + (size_t)count));
}

static void pass_answer(struct bytes answer)
{
    struct sockaddr_in asker = {.sin_family = AF_INET};
    if (answer.len < LINK_TRANSPARENT_LISTENER_SIZE)
        return;
    memcpy(&asker.sin_addr, bytes_take(&answer, 4).ptr, sizeof asker.sin_addr);
    memcpy(&asker.sin_port, bytes_take(&answer, 2).ptr, sizeof asker.sin_port);
    sendto(forwarder.dns, answer.ptr, answer.len, MSG_DONTWAIT, (struct sockaddr *)&asker,
           sizeof asker);
}

static void answer_dial(struct bytes port)
{
    int fd = mux_has_room() ? loopback_listeners_dial(port) : -1;
    forward(fd < 0 ? MUX_STREAM_UNDIALLED : MUX_STREAM_DIALLED, fd);
}

static void read_control_messages(void (*on_message)(struct bytes message))
{
    for (struct bytes message; (message = control_messages_receive(forwarder.control)).len;) {
        int type = bytes_peek(message, 0);
        if (type == LINK_WANT)
            open_transparent_listeners(bytes_from(message, 1));
        else if (type == LINK_DIAL)
            answer_dial(bytes_from(message, 1));
        else if (type == LINK_ANSWER)
            pass_answer(bytes_from(message, 1));
        else if (on_message)
            on_message(message);
    }
}

bool forwarder_turn(int own, int timeout, void (*on_message)(struct bytes message))
{
    struct pollfd fds[FIRST_TRANSPARENT_LISTENER + LINK_MOST_TRANSPARENT_LISTENERS] = {
        [OWN] = {own, POLLIN, 0},
        [CONTROL] = {forwarder.control->fd, POLLIN, 0},
        [DNS] = {forwarder.dns, POLLIN, 0},
        [PROXY] = {forwarder.proxy, POLLIN, 0},
    };
    for (size_t i = 0; i < forwarder.loopback_listeners.count; i++)
        fds[FIRST_TRANSPARENT_LISTENER + i] =
            (struct pollfd){forwarder.loopback_listeners.transparent_listeners[i].fd, POLLIN, 0};

    /* Without room or descriptors, connections wait in the kernel's queue. */
    bool accepts = mux_has_room() && !forwarder.is_resting;
    size_t count =
        accepts ? FIRST_TRANSPARENT_LISTENER + forwarder.loopback_listeners.count : PROXY;
    forwarder.is_resting = false;
    if (!mux_turn(fds, count, accepts ? timeout : REST_MS))
        return false;

    if (fds[DNS].revents)
        pass_query();
    if (fds[PROXY].revents)
        accept_on(forwarder.proxy, MUX_STREAM_PROXY);
    for (size_t i = FIRST_TRANSPARENT_LISTENER; i < count; i++)
        if (fds[i].revents)
            accept_at(&forwarder.loopback_listeners
                           .transparent_listeners[i - FIRST_TRANSPARENT_LISTENER]);
    if (fds[CONTROL].revents)
        read_control_messages(on_message);
    return forwarder.control->fd >= 0;
}

bool forwarder_open(bool owns_network, void (*on_message)(struct bytes message))
{
    forwarder.owns_network = owns_network;
    if (owns_network)
        forwarder.dns =
            loopback_listeners_bind(LINK_ADDRESS_BYTES, htons(LINK_DNS_PORT), SOCK_DGRAM);
    while (!forwarder.has_transparent_listeners)
        if (!forwarder_turn(-1, -1, on_message))
            return false;
    return true;
}

void forwarder_serve_proxy(int proxy)
{
    forwarder.proxy = proxy;
}
