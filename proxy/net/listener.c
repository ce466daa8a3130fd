#include "proxy/net/listener.h"

#include <errno.h>

#include "base/platform.h"
#include "proxy/net/sockets.h"

enum { ACCEPTS_PER_WAKE = 16, REST = 50 };

static void rest(struct listener *listener)
{
    watch_stop(&listener->readable);
    timer_set(&listener->rest, REST);
}

static void on_rested(void *owner)
{
    watch_start(&((struct listener *)owner)->readable);
}

static void on_accept_error(struct listener *listener)
{
    if (errno == EINVAL || errno == EBADF || errno == ENOTSOCK) {
        watch_stop(&listener->readable);
        if (listener->events->failed)
            listener->events->failed(listener);
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        rest(listener);
    }
}

static void on_readable(void *owner)
{
    struct listener *listener = owner;
    for (int i = 0; i < ACCEPTS_PER_WAKE && listener->readable.started; i++) {
        if (listener->events->has_room && !listener->events->has_room()) {
            rest(listener);
            return;
        }
        int fd = platform_accept(listener->fd);
        if (fd < 0) {
            on_accept_error(listener);
            return;
        }
        listener->events->accepted(listener, fd);
    }
}

void listener_open(struct listener *listener, int fd, const struct listener_events *events)
{
    *listener = (struct listener){.fd = fd, .address = socket_address(fd), .events = events};
    socket_set_blocking(fd, false);
    timer_init(&listener->rest, on_rested, listener);
    watch_init(&listener->readable, WATCH_READ, fd, on_readable, listener);
    watch_start(&listener->readable);
}

void listener_close(struct listener *listener)
{
    if (!listener->events)
        return;
    watch_stop(&listener->readable);
    timer_stop(&listener->rest);
    release_fd(&listener->fd);
    listener->events = NULL;
}
