#include "sandbox-glue/link/mux_stream.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static bool polls(int fd, short events)
{
    struct pollfd asked = {fd, events, 0};
    return poll(&asked, 1, 0) > 0;
}

static void end_direction(int *ending, int other)
{
    if (*ending >= 0 && *ending != other)
        close(*ending);
    *ending = -1;
}

/* A Unix socket has no reset. The worker ends a connection in good order by shutting its direction
 * and waiting for ours, so a socket that hangs up while ours is open has been cut. */
static bool was_cut(const struct duct *duct)
{
    return duct->from == duct->to && polls(duct->from, 0);
}

ssize_t duct_read(struct duct *duct, void *into, size_t size)
{
    errno = EAGAIN;
    ssize_t count = duct->is_readable || duct->is_finishing ? read(duct->from, into, size) : -1;
    duct->is_readable = count == (ssize_t)size && !duct->may_block;
    if (count > 0)
        return count;

    bool is_dry = count < 0 && (errno == EAGAIN || errno == EINTR);
    if (is_dry && !duct->is_finishing)
        return DUCT_WAITS;
    /* A terminal that has lost its other side says EIO. */
    if (count < 0 ? !is_dry && errno != EIO : was_cut(duct))
        return DUCT_FAILED;
    end_direction(&duct->from, duct->to);
    return DUCT_ENDED;
}

bool duct_hold(struct duct *duct, struct bytes data)
{
    size_t held = duct_held(duct);
    if (data.len > DUCT_WINDOW - held || !(duct->held || (duct->held = malloc(DUCT_WINDOW))))
        return false;
    if (data.len > DUCT_WINDOW - duct->held_end) {
        memmove(duct->held, duct->held + duct->held_start, held);
        duct->held_start = 0;
        duct->held_end = held;
    }
    memcpy(duct->held + duct->held_end, data.ptr, data.len);
    duct->held_end += data.len;
    return true;
}

/* A descriptor that blocks promises, when it is ready, to take no more than PIPE_BUF at once. */
static void write_held(struct duct *duct)
{
    while (duct_held(duct) && (!duct->may_block || polls(duct->to, POLLOUT))) {
        size_t size = size_min(duct_held(duct), duct->may_block ? PIPE_BUF : DUCT_WINDOW);
        ssize_t count = write(duct->to, duct->held + duct->held_start, size);
        if (count <= 0) {
            duct->is_unwritable = errno != EAGAIN && errno != EINTR;
            return;
        }
        duct->held_start += (size_t)count;
    }
}

size_t duct_write(struct duct *duct)
{
    size_t before = duct_held(duct);
    if (duct->to >= 0 && !duct->is_unwritable)
        write_held(duct);
    if (duct->to >= 0 && !duct->is_unwritable && duct_held(duct))
        return before - duct_held(duct);

    free(duct->held);
    duct->held = NULL;
    duct->held_start = duct->held_end = 0;
    if (duct->peer_has_ended && duct->to >= 0) {
        if (duct->to == duct->from)
            shutdown(duct->to, SHUT_WR);
        end_direction(&duct->to, duct->from);
    }
    return before;
}

bool duct_is_delivered(const struct duct *duct)
{
    return duct->to < 0 || duct->is_unwritable ||
           (duct_held(duct) == 0 &&
            (setsockopt(duct->to, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){1}, sizeof(int)) != 0 ||
             polls(duct->to, POLLOUT)));
}

void duct_free(struct duct *duct)
{
    if (duct->to >= 0 && duct->peer_has_cut && !duct->may_block)
        setsockopt(duct->to, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    end_direction(&duct->from, duct->to);
    end_direction(&duct->to, -1);
    if (duct->handle)
        *duct->handle = NULL;
    list_remove(&duct->node);
    free(duct->held);
    free(duct);
}
