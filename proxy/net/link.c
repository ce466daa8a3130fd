#include "proxy/net/link.h"

#include <errno.h>
#include <netinet/in.h>

#include "base/platform.h"
#include "proxy/net/link_protocol.h"
#include "proxy/net/listener.h"
#include "proxy/net/packets.h"
#include "proxy/net/sockets.h"

enum { MOST_HOLDERS = 4, MOST_OPEN_CALLS = 32, QUERIES_PER_WAKE = 32, REST = 50 };

/* Whoever connected to the link. In a sandbox that behaves, its listener holder or its bridge. */
struct listener_holder {
    struct node node;
    int fd;
    struct watch readable;
    struct list calls;
    uint64_t asked, answered;
    bool is_bridge;
    struct timer rest;
};

static struct {
    const struct link_events *events;
    struct listener socket;
    struct list holders;
    struct listener_holder *current; /* the one whose transparent listeners these are */
    struct buf wanted;

    struct listener transparent_listeners[MOST_DESCRIPTORS]; /* the proxy port is the first */
    size_t transparent_listener_count;
    int dns;
    struct watch dns_readable;
} served = {.dns = -1};

static void close_transparent_listeners(void)
{
    while (served.transparent_listener_count)
        listener_close(&served.transparent_listeners[--served.transparent_listener_count]);
    watch_stop(&served.dns_readable);
    release_fd(&served.dns);
}

static void listener_holder_close(struct listener_holder *listener_holder)
{
    list_remove(&listener_holder->node);
    watch_stop(&listener_holder->readable);
    timer_stop(&listener_holder->rest);
    release_fd(&listener_holder->fd);
    loop_free_later(listener_holder);
    if (listener_holder != served.current)
        return;

    served.current = NULL;
    served.events->changed(false);
    LIST_EACH (struct link_call, call, &listener_holder->calls, node) {
        link_cancel(call);
        call->answered(call, -1);
    }
}

static void on_transparent_listener_failed(UNUSED struct listener *transparent_listener)
{
    close_transparent_listeners();
    served.events->changed(false);
}

static void on_transparent_listener_accepted(struct listener *transparent_listener, int fd)
{
    if (transparent_listener == &served.transparent_listeners[0])
        served.events->proxied(fd);
    else
        served.events->direct(fd, &transparent_listener->address);
}

static bool has_room(void)
{
    return served.events->has_room();
}

static void on_query(UNUSED void *owner)
{
    for (int i = 0; i < QUERIES_PER_WAKE; i++) {
        char query[LINK_LARGEST_QUERY];
        struct sockaddr_storage peer = {0};
        socklen_t size = sizeof peer;
        ssize_t count = recvfrom(served.dns, query, sizeof query, MSG_DONTWAIT,
                                 (struct sockaddr *)&peer, &size);
        if (count < 0) {
            if (i == 0 && errno == EAGAIN && platform_await_hangup(served.dns, 0))
                on_transparent_listener_failed(NULL);
            return;
        }

        /* An offered socket could be one of another network, so only loopback is ever answered. */
        struct address asker;
        AUTO_BUF answer = {0};
        if (address_from_socket((struct sockaddr *)&peer, &asker) && address_is_loopback(&asker) &&
            dns_answer(bytes_at(query, (size_t)count), served.events->lookup, &answer))
            sendto(served.dns, buf_view(&answer).ptr, buf_len(&answer), MSG_DONTWAIT,
                   (struct sockaddr *)&peer, sizeof peer); /* the one size that a worker may give */
    }
}

static bool is_dns(int fd)
{
    return platform_socket_kind(fd) == SOCKET_UDP;
}

static bool is_valid_offer(const struct descriptors *fds)
{
    size_t dns_count = 0;
    for (size_t i = 0; i < fds->count; i++) {
        int fd = fds->items[i];
        struct address address = socket_address(fd);
        bool is_transparent_listener = platform_socket_kind(fd) == SOCKET_TCP_LISTENER;
        if (!address_is_loopback(&address) || !(is_transparent_listener || (i > 0 && is_dns(fd))))
            return false;
        dns_count += !is_transparent_listener;
    }
    return fds->count > 0 && dns_count <= 1;
}

static void adopt(struct descriptors *fds)
{
    static const struct listener_events transparent_listener_events = {
        has_room, on_transparent_listener_accepted, on_transparent_listener_failed};

    close_transparent_listeners();
    for (size_t i = 0; i < fds->count; i++) {
        int fd = take_fd(&fds->items[i]);
        if (is_dns(fd)) {
            served.dns = fd;
            watch_init(&served.dns_readable, WATCH_READ, fd, on_query, NULL);
            watch_start(&served.dns_readable);
        } else {
            listener_open(&served.transparent_listeners[served.transparent_listener_count++], fd,
                          &transparent_listener_events);
        }
    }
}

static void tell(struct listener_holder *listener_holder, struct bytes message)
{
    if (packet_send(listener_holder->fd, message.ptr, message.len, NULL) < 0)
        listener_holder_close(listener_holder);
}

static bool take_offer(struct listener_holder *listener_holder, struct descriptors *fds,
                       bool is_bridge)
{
    if (is_bridge ? fds->count : !is_valid_offer(fds))
        return false;
    if (served.current && served.current != listener_holder)
        listener_holder_close(served.current);

    bool was_up =
        served.current && (served.transparent_listener_count || listener_holder->is_bridge);
    listener_holder->is_bridge = is_bridge;
    adopt(fds);
    served.current = listener_holder;
    if (!was_up)
        served.events->changed(true);
    tell(listener_holder, bytes_at(&(char){LINK_READY}, 1));
    return true;
}

static bool is_connection(const struct listener_holder *listener_holder, int fd)
{
    return platform_socket_kind(fd) ==
           (listener_holder->is_bridge ? SOCKET_UNIX_STREAM : SOCKET_TCP);
}

static bool take_answer(struct listener_holder *listener_holder, struct descriptors *fds)
{
    if (listener_holder->answered == listener_holder->asked || fds->count > 1 ||
        (fds->count && !is_connection(listener_holder, fds->items[0])))
        return false;

    struct link_call *call = LIST_ITEM(listener_holder->calls.first, struct link_call, node);
    listener_holder->answered++;
    if (call && call->number == listener_holder->answered) {
        link_cancel(call);
        if (fds->count)
            socket_set_blocking(fds->items[0], false);
        call->answered(call, fds->count ? take_fd(&fds->items[0]) : -1);
    }
    return true;
}

static bool take_connection(struct listener_holder *listener_holder, struct bytes where,
                            struct descriptors *fds)
{
    struct bytes ip;
    uint64_t port;
    if (!listener_holder->is_bridge || fds->count != 1 ||
        !is_connection(listener_holder, fds->items[0]))
        return false;
    socket_set_blocking(fds->items[0], false);
    if (where.len == 0) {
        served.events->proxied(take_fd(&fds->items[0]));
    } else if (bytes_read(&where, 4, &ip) && bytes_read_number(&where, 2, &port) && port) {
        struct address transparent_listener = address_from_bytes(ip);
        transparent_listener.port = (uint16_t)port;
        served.events->direct(take_fd(&fds->items[0]), &transparent_listener);
    }
    return true;
}

/* An answer that finds no room is lost, as any datagram may be. */
static bool take_query(struct listener_holder *listener_holder, struct bytes query)
{
    AUTO_BUF answer = {0};
    buf_add_byte(&answer, LINK_ANSWER);
    buf_add(&answer, bytes_take(&query, LINK_TRANSPARENT_LISTENER_SIZE));
    if (listener_holder->is_bridge && dns_answer(query, served.events->lookup, &answer))
        packet_send(listener_holder->fd, buf_view(&answer).ptr, buf_len(&answer), NULL);
    return listener_holder->is_bridge;
}

static bool take_message(struct listener_holder *listener_holder, struct bytes message,
                         struct descriptors *fds)
{
    switch (bytes_peek(bytes_take(&message, 1), 0)) {
    case LINK_OFFER:
        return take_offer(listener_holder, fds, false);
    case LINK_BRIDGE:
        return take_offer(listener_holder, fds, true);
    case LINK_DIALLED:
        return take_answer(listener_holder, fds);
    case LINK_CONNECTION:
        return take_connection(listener_holder, message, fds);
    case LINK_QUERY:
        return take_query(listener_holder, message);
    default:
        return false;
    }
}

static void on_rested(void *owner)
{
    watch_start(&((struct listener_holder *)owner)->readable);
}

/* The transparent listeners stay open when a listener holder goes: it is needed only to offer them
 * again. */
static void on_message(void *owner)
{
    struct listener_holder *listener_holder = owner;
    if (listener_holder->is_bridge && !has_room()) {
        watch_stop(&listener_holder->readable);
        timer_set(&listener_holder->rest, REST);
        return;
    }

    AUTO_DESCRIPTORS fds = {0};
    char message[LINK_LARGEST_MESSAGE];
    ssize_t count = packet_receive(listener_holder->fd, message, sizeof message, &fds);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (count < 0 || !take_message(listener_holder, bytes_at(message, (size_t)count), &fds))
        listener_holder_close(listener_holder);
}

bool link_can_dial(void)
{
    return !served.current || served.current->asked - served.current->answered < MOST_OPEN_CALLS;
}

bool link_dial(struct link_call *call, uint16_t port)
{
    const uint8_t message[] = {LINK_DIAL, (uint8_t)(port >> 8), (uint8_t)port};
    struct listener_holder *listener_holder = served.current;
    if (!listener_holder || packet_send(listener_holder->fd, message, sizeof message, NULL) < 0)
        return false;
    call->number = ++listener_holder->asked;
    list_append(&listener_holder->calls, &call->node);
    return true;
}

void link_cancel(struct link_call *call)
{
    list_remove(&call->node);
}

static void on_listener_holder(UNUSED struct listener *listener, int fd)
{
    if (served.holders.count == MOST_HOLDERS)
        listener_holder_close(OWNER(served.holders.last, struct listener_holder, node));

    struct listener_holder *listener_holder = NEW(struct listener_holder);
    listener_holder->fd = fd;
    list_append(&served.holders, &listener_holder->node);
    timer_init(&listener_holder->rest, on_rested, listener_holder);
    watch_init(&listener_holder->readable, WATCH_READ, fd, on_message, listener_holder);
    watch_start(&listener_holder->readable);
    tell(listener_holder, buf_view(&served.wanted));
}

void link_open(int fd, const struct link_events *events)
{
    static const struct listener_events socket_events = {.accepted = on_listener_holder};
    served.events = events;
    listener_open(&served.socket, fd, &socket_events);
}

void link_want_transparent_listeners(const struct address *transparent_listeners, size_t count)
{
    AUTO_BUF before = buf_take(&served.wanted);
    buf_add_byte(&served.wanted, LINK_WANT);
    for (size_t i = 0; i < size_min(count, LINK_MOST_TRANSPARENT_LISTENERS); i++) {
        buf_add(&served.wanted, address_v4_bytes(&transparent_listeners[i]));
        buf_add_number(&served.wanted, 2, transparent_listeners[i].port);
    }

    if (!bytes_equal(buf_view(&before), buf_view(&served.wanted)))
        LIST_EACH (struct listener_holder, listener_holder, &served.holders, node)
            tell(listener_holder, buf_view(&served.wanted));
}

void link_close(void)
{
    listener_close(&served.socket);
    close_transparent_listeners();
    LIST_EACH (struct listener_holder, listener_holder, &served.holders, node)
        listener_holder_close(listener_holder);
    buf_free(&served.wanted);
}
