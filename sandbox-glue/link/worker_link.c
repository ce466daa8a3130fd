#include "sandbox-glue/link/worker_link.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/address.h"
#include "base/buf.h"
#include "base/host.h"
#include "base/list.h"
#include "base/platform.h"
#include "proxy/net/packets.h"
#include "sandbox-glue/link/protocol.h"

enum { MOST_PARCELS = 2 * MUX_MOST_STREAMS, LONGEST_ABSENCE = 30 };

struct parcel {
    struct node node;
    struct buf message;
    int fd;
};

static struct {
    const struct control_messages *control;
    int reconnector, link;
    bool is_ready, has_linked;
    unsigned absence;
    struct list parcels;
    size_t open_dials, stale_dials; /* this worker's, and those of workers that have gone */
} worker_link;

static void discard(struct parcel *parcel)
{
    list_remove(&parcel->node);
    buf_free(&parcel->message);
    release_fd(&parcel->fd);
    free(parcel);
}

static void seek_worker(void)
{
    release_fd(&worker_link.link);
    worker_link.is_ready = false;
    worker_link.stale_dials += worker_link.open_dials;
    worker_link.open_dials = 0;
    LIST_EACH (struct parcel, parcel, &worker_link.parcels, node)
        if (bytes_peek(buf_view(&parcel->message), 0) == LINK_DIALLED)
            discard(parcel);
    send(worker_link.reconnector, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* A link that has failed is left to the reader to notice. */
static void deliver(void)
{
    LIST_EACH (struct parcel, parcel, &worker_link.parcels, node) {
        struct bytes message = buf_view(&parcel->message);
        if (!worker_link.is_ready ||
            packet_send(worker_link.link, message.ptr, message.len,
                        &(struct descriptors){{parcel->fd}, parcel->fd >= 0}) < 0)
            return;
        discard(parcel);
    }
}

/* With `ends`, a new connection goes along, whose other end is put there. */
static bool post(struct bytes message, struct mux_stream_ends *ends)
{
    int pair[2] = {-1, -1};
    if (worker_link.parcels.count >= MOST_PARCELS ||
        (ends && !platform_socket_pair(pair, NONBLOCKING)))
        return false;
    if (ends)
        ends->from = ends->to = pair[0];

    struct parcel *parcel = NEW(struct parcel);
    parcel->fd = pair[1];
    buf_add(&parcel->message, message);
    list_append(&worker_link.parcels, &parcel->node);
    deliver();
    return true;
}

static bool answer_dial(struct mux_stream_ends *ends)
{
    const struct bytes message = bytes_at(&(char){LINK_DIALLED}, 1);
    if (worker_link.stale_dials || !worker_link.open_dials) {
        worker_link.stale_dials -= worker_link.stale_dials > 0;
        return false;
    }
    worker_link.open_dials--;
    if (ends && post(message, ends))
        return true;
    post(message, NULL);
    return false;
}

bool worker_link_accept(struct bytes name, struct mux_stream_ends *ends)
{
    struct host host;
    struct address transparent_listener;
    AUTO_BUF message = {0};
    if (bytes_is(name, MUX_STREAM_DIALLED) || bytes_is(name, MUX_STREAM_UNDIALLED))
        return answer_dial(bytes_is(name, MUX_STREAM_DIALLED) ? ends : NULL);

    buf_add_byte(&message, LINK_CONNECTION);
    if (!bytes_is(name, MUX_STREAM_PROXY)) {
        if (!host_parse(name, &host) || !host_as_address(&host, &transparent_listener) ||
            !address_is_v4(&transparent_listener) || !transparent_listener.port)
            return false;
        buf_add(&message, address_v4_bytes(&transparent_listener));
        buf_add_number(&message, 2, transparent_listener.port);
    }
    return post(buf_view(&message), ends);
}

void worker_link_query(struct bytes message)
{
    if (message.len > 1 + LINK_TRANSPARENT_LISTENER_SIZE)
        post(message, NULL);
}

static void take_connection(void)
{
    AUTO_DESCRIPTORS fds = {0};
    char mark;
    if (descriptors_receive(worker_link.reconnector, &mark, 1, &fds) == 1 && fds.count == 1)
        worker_link.link = take_fd(&fds.items[0]);
    else
        release_fd(&worker_link.reconnector);
}

static void hear_worker(void)
{
    char message[LINK_LARGEST_MESSAGE];
    AUTO_DESCRIPTORS none = {0};
    ssize_t size = packet_receive(worker_link.link, message, sizeof message, &none);
    if (size <= 0) {
        if (size == 0 || (errno != EAGAIN && errno != EINTR))
            seek_worker();
        return;
    }

    if (message[0] == LINK_WANT && !worker_link.is_ready)
        packet_send(worker_link.link, &(char){LINK_BRIDGE}, 1, NULL);
    worker_link.open_dials += message[0] == LINK_DIAL;
    if (message[0] == LINK_READY)
        worker_link.is_ready = worker_link.has_linked = true;
    else
        control_messages_send(worker_link.control, bytes_at(message, (size_t)size));
}

struct pollfd worker_link_interest(void)
{
    bool would_write = worker_link.is_ready && worker_link.parcels.count;
    return (struct pollfd){worker_link.link < 0 ? worker_link.reconnector : worker_link.link,
                           would_write ? POLLIN | POLLOUT : POLLIN, 0};
}

void worker_link_serve(void)
{
    if (worker_link.link < 0)
        take_connection();
    else
        hear_worker();
    deliver();
}

static void discard_all(void)
{
    LIST_EACH (struct parcel, parcel, &worker_link.parcels, node)
        discard(parcel);
}

/* A daemon that stays away this long has been stopped, and a failure is better than a hang. */
void worker_link_tick(void)
{
    worker_link.absence = worker_link.is_ready ? 0 : worker_link.absence + 1;
    if (worker_link.absence > LONGEST_ABSENCE)
        discard_all();
}

bool worker_link_has_linked(void)
{
    return worker_link.has_linked;
}

void worker_link_begin(int reconnector, const struct control_messages *control)
{
    memset(&worker_link, 0, sizeof worker_link);
    worker_link.control = control;
    worker_link.reconnector = reconnector;
    worker_link.link = -1;
    seek_worker();
}

void worker_link_end(void)
{
    discard_all();
    release_fd(&worker_link.link);
    release_fd(&worker_link.reconnector);
}
