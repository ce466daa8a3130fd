#include "proxy/net/dial.h"

#include <errno.h>

#include "base/platform.h"
#include "proxy/net/loop.h"

enum { ATTEMPT_DELAY = 250 }; /* RFC 8305 §5 */

struct attempt {
    struct dial *dial;
    struct address address;
    struct watch connected;
    int fd;
};

struct dial {
    dial_done *done;
    void *owner;
    struct task start;
    struct timer delay;
    size_t count, started, pending;
    int error;
    struct attempt attempts[];
};

static void abandon(struct attempt *attempt)
{
    watch_stop(&attempt->connected);
    release_fd(&attempt->fd);
}

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;
    for (size_t i = 0; i < dial->started; i++)
        abandon(&dial->attempts[i]);
    task_cancel(&dial->start);
    timer_stop(&dial->delay);
    loop_free_later(dial);
}

static void finish(struct dial *dial, int fd)
{
    dial_cancel(dial);
    dial->done(dial->owner, fd, dial->error);
}

static callback on_connected;

static bool begin(struct attempt *attempt)
{
    struct sockaddr_storage peer;
    socklen_t size = address_to_socket(&attempt->address, &peer);
    attempt->fd = platform_socket(peer.ss_family, SOCK_STREAM, NONBLOCKING);
    if (attempt->fd < 0 ||
        (connect(attempt->fd, (struct sockaddr *)&peer, size) != 0 && errno != EINPROGRESS)) {
        attempt->dial->error = errno;
        abandon(attempt);
        return false;
    }
    watch_init(&attempt->connected, WATCH_WRITE, attempt->fd, on_connected, attempt);
    watch_start(&attempt->connected);
    return true;
}

static void try_next(void *owner)
{
    struct dial *dial = owner;
    while (dial->started < dial->count)
        if (begin(&dial->attempts[dial->started++])) {
            dial->pending++;
            timer_set(&dial->delay, ATTEMPT_DELAY);
            return;
        }
    if (dial->pending == 0)
        finish(dial, -1);
}

static void on_connected(void *owner)
{
    struct attempt *attempt = owner;
    struct dial *dial = attempt->dial;
    if (getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &dial->error, &(socklen_t){sizeof(int)}) != 0)
        dial->error = errno;

    if (dial->error == 0) {
        finish(dial, take_fd(&attempt->fd));
        return;
    }
    abandon(attempt);
    dial->pending--;
    try_next(dial);
}

/* The families take turns, starting with the one that the resolver put first (RFC 8305 §4). */
static void interleave(const struct addresses *addresses, struct dial *dial)
{
    size_t next[2] = {0, 0};
    for (bool v4 = address_is_v4(&addresses->items[0]); dial->count < addresses->count; v4 = !v4) {
        size_t *i = &next[v4];
        while (*i < addresses->count && address_is_v4(&addresses->items[*i]) != v4)
            ++*i;
        if (*i < addresses->count)
            dial->attempts[dial->count++] =
                (struct attempt){dial, addresses->items[(*i)++], .fd = -1};
    }
}

struct dial *dial_start(const struct addresses *addresses, dial_done *done, void *owner)
{
    struct dial *dial = allocate(sizeof *dial + addresses->count * sizeof(struct attempt));
    dial->done = done;
    dial->owner = owner;
    dial->error = EHOSTUNREACH;
    dial->start = TASK(try_next, dial);
    timer_init(&dial->delay, try_next, dial);
    interleave(addresses, dial);
    task_schedule(&dial->start);
    return dial;
}
