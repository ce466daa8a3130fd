#include "proxy/net/link.h"

#include <errno.h>
#include <netinet/in.h>

#include "proxy/net/descriptors.h"
#include "proxy/net/link_protocol.h"
#include "proxy/net/listener.h"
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
} link = {.dns = -1};

static void close_transparent_listeners(void)
{
    while (link.transparent_listener_count)
        listener_close(&link.transparent_listeners[--link.transparent_listener_count]);
    watch_stop(&link.dns_readable);
    release_fd(&link.dns);
}

static void listener_holder_close(struct listener_holder *listener_holder)
{
    list_remove(&listener_holder->node);
    watch_stop(&listener_holder->readable);
    timer_stop(&listener_holder->rest);
    release_fd(&listener_holder->fd);
    loop_free_later(listener_holder);
    if (listener_holder != link.current)
        return;

    link.current = NULL;
    link.events->changed(false);
    LIST_EACH (struct link_call, call, &listener_holder->calls, node) {
        link_cancel(call);
        call->answered(call, -1);
    }
}

static void on_transparent_listener_failed(UNUSED struct listener *transparent_listener)
{
    close_transparent_listeners();
    link.events->changed(false);
}

static void on_transparent_listener_accepted(struct listener *transparent_listener, int fd)
{
    if (transparent_listener == &link.transparent_listeners[0])
        link.events->proxied(fd);
    else
        link.events->direct(fd, &transparent_listener->address);
}

static bool has_room(void)
{
    return link.events->has_room();
}

static void on_query(UNUSED void *owner)
{
    for (int i = 0; i < QUERIES_PER_WAKE; i++) {
        char query[LINK_LARGEST_QUERY];
        struct sockaddr_storage peer = {0};
        socklen_t size = sizeof peer;
        ssize_t count =
            recvfrom(link.dns, query, sizeof query, MSG_DONTWAIT, (struct sockaddr *)&peer, &size);
        if (count < 0) {
            if (i == 0 && errno == EAGAIN && socket_is_shut(link.dns))
                on_transparent_listener_failed(NULL);
            return;
        }

        /* An offered socket could be one of another network, so only loopback is ever answered. */
        struct address asker;
        AUTO_BUF answer = {0};
        if (address_from_socket((struct sockaddr *)&peer, &asker) && address_is_loopback(&asker) &&
            dns_answer(bytes_at(query, (size_t)count), link.events->lookup, &answer))
            sendto(link.dns, buf_view(&answer).ptr, buf_len(&answer), MSG_DONTWAIT,
                   (struct sockaddr *)&peer, sizeof peer); /* the one size that a worker may give */
    }
}

static int option_of(int fd, int name)
{
    int value;
    return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}) == 0 ? value : -1;
}

static bool is_dns(int fd)
{
    return option_of(fd, SO_PROTOCOL) == IPPROTO_UDP;
}

static bool is_valid_offer(const struct descriptors *fds)
{
    size_t dns_count = 0;
    for (size_t i = 0; i < fds->count; i++) {
        int fd = fds->items[i];
        struct address address = socket_address(fd);
        bool is_transparent_listener =
            option_of(fd, SO_PROTOCOL) == IPPROTO_TCP && option_of(fd, SO_ACCEPTCONN) > 0;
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
            link.dns = fd;
            watch_init(&link.dns_readable, WATCH_READ, fd, on_query, NULL);
            watch_start(&link.dns_readable);
        } else {
            listener_open(&link.transparent_listeners[link.transparent_listener_count++], fd,
                          &transparent_listener_events);
        }
    }
}

static void tell(struct listener_holder *listener_holder, struct bytes message)
{
    if (send(listener_holder->fd, message.ptr, message.len, 0) < 0)
        listener_holder_close(listener_holder);
}

static bool take_offer(struct listener_holder *listener_holder, struct descriptors *fds,
                       bool is_bridge)
{
    if (is_bridge ? fds->count : !is_valid_offer(fds))
        return false;
    if (link.current && link.current != listener_holder)
        listener_holder_close(link.current);

    bool was_up = link.current && (link.transparent_listener_count || listener_holder->is_bridge);
    listener_holder->is_bridge = is_bridge;
    adopt(fds);
    link.current = listener_holder;
    if (!was_up)
        link.events->changed(true);
    tell(listener_holder, bytes_at(&(char){LINK_READY}, 1));
    return true;
}

static bool is_connection(const struct listener_holder *listener_holder, int fd)
{
    return listener_holder->is_bridge
               ? option_of(fd, SO_DOMAIN) == AF_UNIX && option_of(fd, SO_TYPE) == SOCK_STREAM
               : option_of(fd, SO_PROTOCOL) == IPPROTO_TCP;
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
        link.events->proxied(take_fd(&fds->items[0]));
    } else if (bytes_read(&where, 4, &ip) && bytes_read_number(&where, 2, &port) && port) {
        struct address transparent_listener = address_from_bytes(ip);
        transparent_listener.port = (uint16_t)port;
        link.events->direct(take_fd(&fds->items[0]), &transparent_listener);
    }
    return true;
}

/* An answer that finds no room is lost, as any datagram may be. */
static bool take_query(struct listener_holder *listener_holder, struct bytes query)
{
    AUTO_BUF answer = {0};
    buf_add_byte(&answer, LINK_ANSWER);
    buf_add(&answer, bytes_take(&query, LINK_TRANSPARENT_LISTENER_SIZE));
    if (listener_holder->is_bridge && dns_answer(query, link.events->lookup, &answer))
        send(listener_holder->fd, buf_view(&answer).ptr, buf_len(&answer), MSG_NOSIGNAL);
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
    ssize_t count = descriptors_receive(listener_holder->fd, message, sizeof message, &fds);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (count < 0 || !take_message(listener_holder, bytes_at(message, (size_t)count), &fds))
        listener_holder_close(listener_holder);
}

bool link_can_dial(void)
{
    return !link.current || link.current->asked - link.current->answered < MOST_OPEN_CALLS;
}

bool link_dial(struct link_call *call, uint16_t port)
{
    const uint8_t message[] = {LINK_DIAL, (uint8_t)(port >> 8), (uint8_t)port};
    struct listener_holder *listener_holder = link.current;
    if (!listener_holder || send(listener_holder->fd, message, sizeof message, 0) < 0)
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
    if (link.holders.count == MOST_HOLDERS)
        listener_holder_close(OWNER(link.holders.last, struct listener_holder, node));

    struct listener_holder *listener_holder = NEW(struct listener_holder);
    listener_holder->fd = fd;
    list_append(&link.holders, &listener_holder->node);
    timer_init(&listener_holder->rest, on_rested, listener_holder);
    watch_init(&listener_holder->readable, WATCH_READ, fd, on_message, listener_holder);
    watch_start(&listener_holder->readable);
    tell(listener_holder, buf_view(&link.wanted));
}

void link_open(int fd, const struct link_events *events)
{
    static const struct listener_events socket_events = {.accepted = on_listener_holder};
    link.events = events;
    listener_open(&link.socket, fd, &socket_events);
}

void link_want_transparent_listeners(const struct address *transparent_listeners, size_t count)
{
    AUTO_BUF before = buf_take(&link.wanted);
    buf_add_byte(&link.wanted, LINK_WANT);
    for (size_t i = 0; i < size_min(count, LINK_MOST_TRANSPARENT_LISTENERS); i++) {
        buf_add(&link.wanted, address_v4_bytes(&transparent_listeners[i]));
        buf_add_number(&link.wanted, 2, transparent_listeners[i].port);
    }

    if (!bytes_equal(buf_view(&before), buf_view(&link.wanted)))
        LIST_EACH (struct listener_holder, listener_holder, &link.holders, node)
            tell(listener_holder, buf_view(&link.wanted));
}

void link_close(void)
{
    listener_close(&link.socket);
    close_transparent_listeners();
    LIST_EACH (struct listener_holder, listener_holder, &link.holders, node)
        listener_holder_close(listener_holder);
    buf_free(&link.wanted);
}
