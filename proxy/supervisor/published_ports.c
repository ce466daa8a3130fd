#include "proxy/supervisor/published_ports.h"

#include <errno.h>

#include "config/values.h"
#include "proxy/ipc/messages.h"
#include "proxy/net/sockets.h"

static int socket_for(struct published *present, uint16_t port)
{
    for (size_t i = 0; i < present->sockets.count; i++)
        if (present->sockets.items[i] >= 0 &&
            socket_address(present->sockets.items[i]).port == port)
            return take_fd(&present->sockets.items[i]);

    struct address address = address_loopback(port);
    return handover_listen(&address);
}

bool published_update(struct published *published, const struct sandbox_spec *spec,
                      struct error *error)
{
    struct published next = {0};
    bool all_bound = true;
    for (strv item = strvec_items(&spec->published); *item; item++) {
        struct port_pair pair;
        if (!value_port_pair(*item, &pair, error) || next.sockets.count == MOST_DESCRIPTORS) {
            all_bound = fail(error, "at most %d valid ports can be published", MOST_DESCRIPTORS);
            continue;
        }

        int fd = socket_for(published, pair.host);
        if (fd < 0) {
            all_bound = fail(error,
                             "cannot listen on 127.0.0.1:%u: %s. Choose another port of the "
                             "host, as in HOSTPORT:%u",
                             pair.host, strerror(errno), pair.inside);
            continue;
        }
        next.inside[next.sockets.count] = pair.inside;
        next.sockets.items[next.sockets.count++] = fd;
    }
    published_close(published);
    *published = next;
    return all_bound;
}

void published_send(const struct published *published, struct worker_slot *slot)
{
    AUTO_BUF ports = {0};
    for (size_t i = 0; i < published->sockets.count; i++)
        wire_put_number(&ports, published->inside[i]);
    slot_send(slot, TO_WORKER_PUBLISH, &ports, &published->sockets);
}

void published_offer(const struct published *published, struct handover *handover)
{
    for (size_t i = 0; i < published->sockets.count; i++) {
        struct address address = socket_address(published->sockets.items[i]);
        handover_offer(handover, published->sockets.items[i], &address);
    }
}

void published_close(struct published *published)
{
    descriptors_close(&published->sockets);
}
