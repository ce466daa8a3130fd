#include "sandbox-glue/link/worker_link.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/address.h"
#include "base/buf.h"
#include "base/host.h"
#include "base/list.h"
#include "proxy/net/descriptors.h"
#include "sandbox-glue/link/protocol.h"

enum { MOST_PARCELS = 2 * MUX_MOST_DUCTS, LONGEST_ABSENCE = 30 };

struct parcel {
    struct node node;
    struct buf message;
    int fd;
};

static struct {
    const struct notes *notes;
    int usher, link;
    bool is_ready, has_linked;
    unsigned absence;
    struct list parcels;
    size_t open_dials, stale_dials; /* this worker's, and those of workers that have gone */
} courier;

static void discard(struct parcel *parcel)
{
    list_remove(&parcel->node);
    buf_free(&parcel->message);
    release_fd(&parcel->fd);
    free(parcel);
}

static void seek_worker(void)
{
    release_fd(&courier.link);
    courier.is_ready = false;
    courier.stale_dials += courier.open_dials;
    courier.open_dials = 0;
    LIST_EACH (struct parcel, parcel, &courier.parcels, node)
        if (bytes_peek(buf_view(&parcel->message), 0) == LINK_DIALLED)
            discard(parcel);
    send(courier.usher, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* A link that has failed is left to the reader to notice. */
static void deliver(void)
{
    LIST_EACH (struct parcel, parcel, &courier.parcels, node) {
        struct bytes message = buf_view(&parcel->message);
        if (!courier.is_ready ||
            descriptors_send(courier.link, message.ptr, message.len,
                             &(struct descriptors){{parcel->fd}, parcel->fd >= 0}) < 0)
            return;
        discard(parcel);
    }
}

/* With `ends`, a new connection goes along, whose other end is put there. */
static bool post(struct bytes message, struct duct_ends *ends)
{
    int pair[2] = {-1, -1};
    if (courier.parcels.count >= MOST_PARCELS ||
        (ends && socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) != 0))
        return false;
    if (ends)
        ends->from = ends->to = pair[0];

    struct parcel *parcel = NEW(struct parcel);
    parcel->fd = pair[1];
    buf_add(&parcel->message, message);
    list_append(&courier.parcels, &parcel->node);
    deliver();
    return true;
}

static bool answer_dial(struct duct_ends *ends)
{
    const struct bytes message = bytes_at(&(char){LINK_DIALLED}, 1);
    if (courier.stale_dials || !courier.open_dials) {
        courier.stale_dials -= courier.stale_dials > 0;
        return false;
    }
    courier.open_dials--;
    if (ends && post(message, ends))
        return true;
    post(message, NULL);
    return false;
}

bool courier_accept(struct bytes name, struct duct_ends *ends)
{
    struct host host;
    struct address door;
    AUTO_BUF message = {0};
    if (bytes_is(name, DUCT_DIALLED) || bytes_is(name, DUCT_UNDIALLED))
        return answer_dial(bytes_is(name, DUCT_DIALLED) ? ends : NULL);

    buf_add_byte(&message, LINK_CONNECTION);
    if (!bytes_is(name, DUCT_PROXY)) {
        if (!host_parse(name, &host) || !host_as_address(&host, &door) || !address_is_v4(&door) ||
            !door.port)
            return false;
        buf_add(&message, address_v4_bytes(&door));
        buf_add_number(&message, 2, door.port);
    }
    return post(buf_view(&message), ends);
}

void courier_query(struct bytes message)
{
    if (message.len > 1 + LINK_DOOR_SIZE)
        post(message, NULL);
}

static void take_connection(void)
{
    AUTO_DESCRIPTORS fds = {0};
    char mark;
    if (descriptors_receive(courier.usher, &mark, 1, &fds) == 1 && fds.count == 1)
        courier.link = take_fd(&fds.items[0]);
    else
        release_fd(&courier.usher);
}

static void hear_worker(void)
{
    char message[LINK_LARGEST_MESSAGE];
    ssize_t size = recv(courier.link, message, sizeof message, MSG_DONTWAIT);
    if (size <= 0) {
        if (size == 0 || (errno != EAGAIN && errno != EINTR))
            seek_worker();
        return;
    }

    if (message[0] == LINK_WANT && !courier.is_ready)
        send(courier.link, &(char){LINK_BRIDGE}, 1, MSG_NOSIGNAL);
    courier.open_dials += message[0] == LINK_DIAL;
    if (message[0] == LINK_READY)
        courier.is_ready = courier.has_linked = true;
    else
        notes_send(courier.notes, bytes_at(message, (size_t)size));
}

struct pollfd courier_interest(void)
{
    bool would_write = courier.is_ready && courier.parcels.count;
    return (struct pollfd){courier.link < 0 ? courier.usher : courier.link,
                           would_write ? POLLIN | POLLOUT : POLLIN, 0};
}

void courier_serve(void)
{
    if (courier.link < 0)
        take_connection();
    else
        hear_worker();
    deliver();
}

static void discard_all(void)
{
    LIST_EACH (struct parcel, parcel, &courier.parcels, node)
        discard(parcel);
}

/* A daemon that stays away this long has been stopped, and a failure is better than a hang. */
void courier_tick(void)
{
    courier.absence = courier.is_ready ? 0 : courier.absence + 1;
    if (courier.absence > LONGEST_ABSENCE)
        discard_all();
}

bool courier_has_linked(void)
{
    return courier.has_linked;
}

void courier_begin(int usher, const struct notes *notes)
{
    memset(&courier, 0, sizeof courier);
    courier.notes = notes;
    courier.usher = usher;
    courier.link = -1;
    seek_worker();
}

void courier_end(void)
{
    discard_all();
    release_fd(&courier.link);
    release_fd(&courier.usher);
}
