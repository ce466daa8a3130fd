#include "proxy/net/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>

#include "proxy/net/loop.h"
#include "proxy/net/sockets.h"

/* The header is the type (1 byte), whether the body is guarded (1) and its length (4). */
enum { HEADER_SIZE = 6, READS_PER_WAKE = 32, SMALL_BODY = 1024 };

struct parcel {
    struct node node;
    struct buf header, body;
    struct descriptors fds;
    bool is_gift;
};

struct channel {
    int fd;
    size_t largest_body;
    bool takes_fds;
    const struct channel_events *events;
    void *owner;
    struct watch reader, writer;

    struct list outgoing;
    size_t backlog, unsent_descriptors;
    struct parcel incoming;
    uint64_t type, length; /* from the incoming header, once it is whole */
};

static void parcel_empty(struct parcel *parcel)
{
    buf_free(&parcel->header);
    buf_free(&parcel->body);
    descriptors_close(&parcel->fds);
}

static void parcel_discard(struct parcel *parcel)
{
    list_remove(&parcel->node);
    parcel_empty(parcel);
    free(parcel);
}

static bool send_part(struct channel *channel, struct parcel *parcel, struct buf *part)
{
    while (buf_len(part)) {
        ssize_t count =
            descriptors_send(channel->fd, buf_view(part).ptr, buf_len(part), &parcel->fds);
        if (count < 0)
            return false;
        channel->unsent_descriptors -= parcel->fds.count;
        if (parcel->is_gift && parcel->fds.count)
            socket_close_at_once(take_fd(&parcel->fds.items[0]));
        descriptors_close(&parcel->fds);
        buf_consume(part, (size_t)count);
        channel->backlog -= (size_t)count;
    }
    return true;
}

static void on_writable(void *owner)
{
    struct channel *channel = owner;
    LIST_EACH (struct parcel, parcel, &channel->outgoing, node) {
        if (send_part(channel, parcel, &parcel->header) &&
            send_part(channel, parcel, &parcel->body)) {
            parcel_discard(parcel);
        } else if (errno == EAGAIN || errno == EINTR) {
            watch_start(&channel->writer);
            return;
        } else {
            shutdown(channel->fd, SHUT_RDWR); /* so that the reader reports it, in its turn */
            break;
        }
    }
    watch_stop(&channel->writer);
}

static bool read_header(struct channel *channel)
{
    struct bytes header = buf_view(&channel->incoming.header);
    uint64_t guarded;
    if (!bytes_read_number(&header, 1, &channel->type) ||
        !bytes_read_number(&header, 1, &guarded) ||
        !bytes_read_number(&header, 4, &channel->length))
        return false;
    channel->incoming.body.care = guarded ? BUF_GUARDED : BUF_PLAIN;
    return channel->length <= channel->largest_body;
}

static void hand_over(struct channel *channel)
{
    struct parcel parcel = channel->incoming;
    channel->incoming = (struct parcel){0};

    struct message message = {(unsigned)channel->type, {buf_view(&parcel.body), false}, parcel.fds};
    channel->events->received(channel->owner, &message);
    parcel.fds = message.fds;
    parcel_empty(&parcel);
}

/* Reads no further than the current message, so that descriptors stay with theirs. */
static enum { MOVED, WAITING, BROKEN } read_some(struct channel *channel)
{
    struct parcel *in = &channel->incoming;
    bool in_header = buf_len(&in->header) < HEADER_SIZE;
    struct buf *part = in_header ? &in->header : &in->body;
    size_t wanted = (in_header ? HEADER_SIZE : (size_t)channel->length) - buf_len(part);

    char *room = buf_reserve(part, wanted);
    ssize_t count = channel->takes_fds
                        ? descriptors_receive_some(channel->fd, room, wanted, &in->fds)
                        : recv(channel->fd, room, wanted, 0);
    if (count <= 0)
        return count < 0 && (errno == EAGAIN || errno == EINTR) ? WAITING : BROKEN;
    buf_commit(part, (size_t)count);

    if (buf_len(&in->header) < HEADER_SIZE)
        return MOVED;
    if (in_header && !read_header(channel))
        return BROKEN;
    if (buf_len(&in->body) == channel->length)
        hand_over(channel);
    return MOVED;
}

static void on_readable(void *owner)
{
    struct channel *channel = owner;
    for (int i = 0; i < READS_PER_WAKE && channel->fd >= 0; i++) {
        int result = (int)read_some(channel);
        if (result == BROKEN) {
            watch_stop(&channel->reader);
            channel->events->broken(channel->owner);
        }
        if (result != MOVED)
            return;
    }
}

struct channel *channel_open(int fd, size_t largest_body, bool takes_fds,
                             const struct channel_events *events, void *owner)
{
    struct channel *channel = NEW(struct channel);
    *channel = (struct channel){fd, largest_body, takes_fds, events, .owner = owner};
    socket_set_blocking(fd, false);
    watch_init(&channel->reader, WATCH_READ, fd, on_readable, channel);
    watch_init(&channel->writer, WATCH_WRITE, fd, on_writable, channel);
    watch_start(&channel->reader);
    return channel;
}

/* A small body goes with its header, so that the peer wakes once. */
static void post(struct channel *channel, struct parcel *parcel, unsigned type, struct buf *body)
{
    if (body)
        parcel->body = buf_take(body);
    buf_add_number(&parcel->header, 1, type);
    buf_add_number(&parcel->header, 1, parcel->body.care == BUF_GUARDED);
    buf_add_number(&parcel->header, 4, buf_len(&parcel->body));

    channel->backlog += HEADER_SIZE + buf_len(&parcel->body);
    channel->unsent_descriptors += parcel->fds.count;
    if (parcel->body.care == BUF_PLAIN && buf_len(&parcel->body) <= SMALL_BODY) {
        buf_add(&parcel->header, buf_view(&parcel->body));
        buf_free(&parcel->body);
    }
    list_append(&channel->outgoing, &parcel->node);
    on_writable(channel);
}

void channel_send(struct channel *channel, unsigned type, struct buf *body,
                  const struct descriptors *fds)
{
    struct parcel *parcel = NEW(struct parcel);
    for (size_t i = 0; fds && i < fds->count; i++)
        parcel->fds.items[parcel->fds.count++] = fcntl(fds->items[i], F_DUPFD_CLOEXEC, 0);
    post(channel, parcel, type, body);
}

void channel_give(struct channel *channel, unsigned type, struct buf *body, int fd)
{
    struct parcel *parcel = NEW(struct parcel);
    parcel->fds.items[0] = fd;
    parcel->fds.count = fd >= 0;
    parcel->is_gift = true;
    post(channel, parcel, type, body);
}

size_t channel_unsent_descriptors(const struct channel *channel)
{
    return channel->unsent_descriptors;
}

size_t channel_backlog(const struct channel *channel)
{
    return channel->backlog;
}

size_t channel_queued(const struct channel *channel)
{
    return channel->outgoing.count;
}

bool channel_flush(struct channel *channel)
{
    for (int i = 0; i < 10 && channel->writer.started; i++) {
        poll(&(struct pollfd){.fd = channel->fd, .events = POLLOUT}, 1, 100);
        on_writable(channel);
    }
    return channel->writer.started || channel->backlog == 0;
}

void channel_close(struct channel *channel)
{
    if (!channel)
        return;
    watch_stop(&channel->reader);
    watch_stop(&channel->writer);
    release_fd(&channel->fd);
    parcel_empty(&channel->incoming);
    LIST_EACH (struct parcel, parcel, &channel->outgoing, node)
        parcel_discard(parcel);
    loop_free_later(channel);
}
