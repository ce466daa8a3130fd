#include "proxy/supervisor/handover.h"

#include <errno.h>
#include <stdlib.h>

#include "base/list.h"
#include "proxy/ipc/control.h"
#include "proxy/net/sockets.h"

struct inherited {
    struct node node;
    int socket;
    struct address configured, bound;
};

static struct list inheritance;

void handover_offer(struct handover *handover, int socket, const struct address *configured)
{
    if (handover->skipped) {
        handover->skipped--;
    } else if (handover->sockets.count < MOST_DESCRIPTORS) {
        handover->sockets.items[handover->sockets.count++] = socket;
        wire_put_number(handover->reply, configured->port);
    }
}

bool handover_fetch(struct error *error)
{
    for (size_t count = MOST_DESCRIPTORS; count == MOST_DESCRIPTORS;) {
        struct buf request = {0};
        AUTO_BUF reply = {0};
        struct descriptors sockets = {0};
        wire_put_number(&request, inheritance.count);
        if (!control_call_for_sockets(CONTROL_HAND_OVER, &request, &reply, &sockets, error))
            return false;

        struct wire ports = {buf_view(&reply), false};
        for (count = 0; count < sockets.count; count++) {
            struct inherited *inherited = NEW(struct inherited);
            inherited->socket = sockets.items[count];
            inherited->configured = inherited->bound = socket_address(inherited->socket);
            inherited->configured.port = (uint16_t)wire_number(&ports, UINT16_MAX);
            list_append(&inheritance, &inherited->node);
        }
    }
    return true;
}

static int take(struct inherited *inherited)
{
    int socket = inherited->socket;
    list_remove(&inherited->node);
    free(inherited);
    return socket;
}

static int take_for(const struct address *address)
{
    LIST_EACH (struct inherited, inherited, &inheritance, node)
        if (address_equal(address, &inherited->configured) ||
            address_equal(address, &inherited->bound))
            return take(inherited);
    return -1;
}

/* As when 127.0.0.1:9090 becomes 0.0.0.0:9090: the port is taken, but only by the old daemon. */
static int listen_over_inherited(const struct address *address)
{
    bool has_port = false;
    LIST_EACH (struct inherited, inherited, &inheritance, node)
        if (inherited->bound.port == address->port) {
            socket_share_port(inherited->socket);
            has_port = true;
        }
    errno = EADDRINUSE;
    return has_port ? socket_listen_sharing(address) : -1;
}

int handover_listen(const struct address *address)
{
    int socket = take_for(address);
    if (socket < 0)
        socket = socket_listen(address);
    return socket < 0 && errno == EADDRINUSE ? listen_over_inherited(address) : socket;
}

int handover_listen_beside(int first)
{
    struct address address = socket_address(first);
    int socket = take_for(&address);
    if (socket >= 0)
        return socket;
    socket_share_port(first);
    return socket_listen_sharing(&address);
}

void handover_end(void)
{
    LIST_EACH (struct inherited, inherited, &inheritance, node)
        release_fd(&(int){take(inherited)});
}
