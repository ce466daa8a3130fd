/* The worker's end of the descriptor link: whatever holders and bridges send, only connections are
 * handed on, each call is answered once, all replies are well formed, and no descriptor is left.
 * Traffic goes only to loopback sockets that the target holds open. */
#include <netinet/in.h>
#include <stdlib.h>

#include "base/file.h"
#include "links.h"
#include "proxy/net/link.h"
#include "proxy/net/loop.h"
#include "proxy/net/sockets.h"
#include "tests/unit/turn.h"

enum { KEEPERS = 6, CALLS = 40, INSIDE_PORT = 8080 };

static char *folder, *path;

static struct sandbox {
    int holders[KEEPERS];
    int transparent_listener, dns,
        asker; /* its own copies of the sockets that it last offered, and a DNS client */
    bool is_full;
    struct call {
        struct link_call link;
        bool is_open;
    } calls[CALLS];
    size_t call_count;
} sandbox;

static bool has_room(void)
{
    return !sandbox.is_full;
}

static void on_connection(int fd)
{
    require(option_of(fd, SO_TYPE) == SOCK_STREAM && fcntl(fd, F_GETFL) & O_NONBLOCK);
    require(option_of(fd, SO_DOMAIN) == AF_UNIX || option_of(fd, SO_PROTOCOL) == IPPROTO_TCP);
    require(close(fd) == 0);
}

static void on_direct(int fd, const struct address *transparent_listener)
{
    require(transparent_listener->port && address_is_v4(transparent_listener));
    on_connection(fd);
}

static struct address on_lookup(UNUSED const struct host *name)
{
    return address_loopback(0);
}

static void on_changed(UNUSED bool up)
{
}

static void on_answered(struct link_call *link, int fd)
{
    struct call *call = OWNER(link, struct call, link);
    require(call->is_open);
    call->is_open = false;
    if (fd >= 0)
        on_connection(fd);
}

static int bound_socket(int type)
{
    struct sockaddr_storage storage;
    struct address loopback = address_loopback(0);
    socklen_t size = address_to_socket(&loopback, &storage);
    int fd = socket(AF_INET, type, 0);
    require(bind(fd, (struct sockaddr *)&storage, size) == 0);
    return fd;
}

static int keep_copy(int fd, int *copy)
{
    release_fd(copy);
    *copy = dup(fd);
    return fd;
}

/* They all block, as a sandbox may have it. */
static int make_descriptor(unsigned kind)
{
    int fd;
    switch (kind) {
    case 'l':
        require(listen(fd = bound_socket(SOCK_STREAM), 8) == 0);
        return keep_copy(fd, &sandbox.transparent_listener);
    case 'u':
        return keep_copy(bound_socket(SOCK_DGRAM), &sandbox.dns);
    case 't':
        return bound_socket(SOCK_STREAM);
    case 'a':
        return socket(AF_INET, SOCK_DGRAM, 0);
    case 's':
        return socket(AF_UNIX, SOCK_STREAM, 0);
    case 'g':
        return socket(AF_UNIX, SOCK_DGRAM, 0);
    default:
        return open(folder, O_RDONLY);
    }
}

/* A letter for each descriptor, a colon, and the message. "*" repeats the first up to the limit. */
static void say(int listener_holder, struct bytes step)
{
    AUTO_DESCRIPTORS fds = {0};
    for (struct bytes kinds = bytes_first(bytes_cut(&step, ':'), 5);
         kinds.len && fds.count < MOST_DESCRIPTORS;) {
        unsigned kind = take_options(&kinds);
        if (kind != '*' || !fds.count)
            fds.items[fds.count++] = make_descriptor(kind);
        else
            while (fds.count < MOST_DESCRIPTORS)
                fds.items[fds.count++] = dup(fds.items[0]);
    }
    descriptors_send(listener_holder, step.ptr, step.len, &fds);
}

static void aim(int fd, int at)
{
    struct sockaddr_storage storage;
    struct address address = socket_address(at);
    socklen_t size = address_to_socket(&address, &storage);
    (void)!connect(fd, (struct sockaddr *)&storage, size);
}

static void call_inside(size_t count)
{
    while (count-- && sandbox.call_count < CALLS && link_can_dial()) {
        struct call *call = &sandbox.calls[sandbox.call_count++];
        call->link.answered = on_answered;
        call->is_open = link_dial(&call->link, INSIDE_PORT);
    }
}

static void want_transparent_listeners(size_t count)
{
    struct address transparent_listeners[LINK_MOST_TRANSPARENT_LISTENERS + 4];
    for (size_t i = 0; i < COUNT(transparent_listeners); i++)
        transparent_listeners[i] = address_loopback((uint16_t)(i + 1));
    link_want_transparent_listeners(transparent_listeners,
                                    size_min(count, COUNT(transparent_listeners)));
}

/* The reset leaves no port in TIME_WAIT. */
static void knock(void)
{
    AUTO_FD client = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    aim(client, sandbox.transparent_listener);
}

static void take_step(struct bytes step)
{
    unsigned what = take_options(&step);
    size_t number = take_index(&step, 256);
    int *listener_holder = &sandbox.holders[number % KEEPERS];
    int *offered = number % 2 ? &sandbox.dns : &sandbox.transparent_listener;

    if (what == 'k' || what == 'x') /* a listener holder comes, or goes */
        release_fd(listener_holder);
    if (what == 'k')
        require((*listener_holder = socket_connect_unix(path, SOCK_SEQPACKET)) >= 0);
    if (what == 'm')
        say(*listener_holder, step);
    if (what == 'h') /* it stops hearing */
        shutdown(*listener_holder, SHUT_RD);
    if (what == 'p' && sandbox.transparent_listener >= 0)
        knock();
    if (what == 'q' && sandbox.dns >= 0) {
        aim(sandbox.asker, sandbox.dns);
        send(sandbox.asker, step.ptr, step.len, 0);
    }
    if (what == 's') { /* a socket is shut behind the worker's back */
        shutdown(*offered, SHUT_RDWR);
        release_fd(offered);
    }
    if (what == 'd')
        call_inside(number);
    if (what == 'c') {
        link_cancel(&sandbox.calls[number % CALLS].link);
        sandbox.calls[number % CALLS].is_open = false;
    }
    if (what == 'w')
        want_transparent_listeners(number);
    if (what == 'f')
        sandbox.is_full = number % 2;
}

static void check_replies(int listener_holder)
{
    AUTO_DESCRIPTORS fds = {0};
    char text[2 * LINK_LARGEST_MESSAGE];
    for (ssize_t size;
         (size = descriptors_receive(listener_holder, text, sizeof text, &fds)) > 0;) {
        require(fds.count == 0 && size <= LINK_LARGEST_MESSAGE);
        require((text[0] == LINK_WANT && size % LINK_TRANSPARENT_LISTENER_SIZE == 1) ||
                (text[0] == LINK_READY && size == 1) || (text[0] == LINK_DIAL && size == 3) ||
                (text[0] == LINK_ANSWER && size > 1 + LINK_TRANSPARENT_LISTENER_SIZE));
    }
}

static void remove_folder(void)
{
    require(folder_remove(folder));
}

static int listen_in_folder(void)
{
    if (!folder) {
        folder = path_join(getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", "egress-fuzz-XXXXXX");
        require(mkdtemp(folder) && atexit(remove_folder) == 0);
        path = path_join(folder, LINK_SOCKET_NAME);
    }
    int fd = socket_listen_unix(path, SOCK_SEQPACKET, 0600);
    require(fd >= 0);
    return fd;
}

void fuzz(struct bytes input)
{
    static const struct link_events events = {has_room, on_connection, on_direct, on_lookup,
                                              on_changed};
    size_t descriptors = count_descriptors(), memory = buf_total();
    sandbox = (struct sandbox){
        .holders = {-1, -1, -1, -1, -1, -1}, .transparent_listener = -1, .dns = -1};
    sandbox.asker = bound_socket(SOCK_DGRAM | SOCK_NONBLOCK);
    loop_begin();
    want_transparent_listeners(1);
    link_open(listen_in_folder(), &events);

    for (int steps = 0; input.len && steps < MOST_STEPS; steps++) {
        take_step(take_part(&input));
        turn();
        for (size_t i = 0; i < KEEPERS; i++)
            if (sandbox.holders[i] >= 0)
                check_replies(sandbox.holders[i]);
    }

    link_close();
    loop_end();
    for (size_t i = 0; i < CALLS; i++)
        require(!sandbox.calls[i].is_open);
    for (size_t i = 0; i < KEEPERS; i++)
        release_fd(&sandbox.holders[i]);
    release_fd(&sandbox.transparent_listener);
    release_fd(&sandbox.dns);
    release_fd(&sandbox.asker);
    require(count_descriptors() == descriptors && buf_total() == memory);
}
