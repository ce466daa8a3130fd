#include "proxy/supervisor/shared_listener.h"

#include <errno.h>
#include <fcntl.h>

#include "proxy/ipc/control.h"
#include "proxy/ipc/messages.h"
#include "proxy/net/sockets.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/worker_pool.h"

struct share {
    struct node node;
    struct worker_slot slot;
    struct descriptors sockets;
};

static struct {
    struct listeners listeners;
    struct list shares;
} shared;

static int socket_for(const struct address *address)
{
    const struct listeners *present = &shared.listeners;
    const struct addresses *bound = &supervisor.listeners;
    for (size_t i = 0; i < present->sockets.count; i++)
        if (address_equal(&present->configured[i], address) ||
            address_equal(&bound->items[i], address))
            return fcntl(present->sockets.items[i], F_DUPFD_CLOEXEC, 0);

    /* The workers of a daemon that was killed take a moment to follow it. */
    int fd = handover_listen(address);
    for (int i = 0; i < 20 && fd < 0 && errno == EADDRINUSE && !supervisor.is_serving; i++) {
        clock_sleep(10);
        fd = handover_listen(address);
    }
    return fd;
}

static const char *advice_for(const struct address *address)
{
    const struct addresses *bound = &supervisor.listeners;
    for (size_t i = 0; i < bound->count; i++)
        if (bound->items[i].port == address->port)
            return "The daemon itself has that port on another address; stop it for this change";
    return TAKEN_PORT_ADVICE;
}

bool shared_bind(const struct config *config, bool tolerates_taken_port, struct listeners *out,
                 struct error *error)
{
    *out = (struct listeners){0};
    for (size_t i = 0; i < config->listen.count; i++) {
        const struct address *address = &config->listen.items[i];
        int fd = socket_for(address);
        if (fd >= 0) {
            out->configured[out->sockets.count] = *address;
            out->sockets.items[out->sockets.count++] = fd;
            continue;
        }

        const char *cause = strerror(errno);
        error_set(&out->problem, false, "cannot listen on %s: %s. %s", address_format(address).text,
                  cause, advice_for(address));
        if (!tolerates_taken_port) {
            descriptors_close(&out->sockets);
            *error = out->problem;
            return false;
        }
    }
    return true;
}

/* One queue would give the most to whichever worker wakes first, so each further worker has sockets
 * of its own, and the kernel deals connections out. They stay open while it is replaced. */
static int socket_of(const struct share *share, int first)
{
    struct address address = socket_address(first);
    for (size_t i = 0; i < share->sockets.count; i++) {
        struct address own = socket_address(share->sockets.items[i]);
        if (address_equal(&own, &address))
            return fcntl(share->sockets.items[i], F_DUPFD_CLOEXEC, 0);
    }
    int fd = share->node.previous ? handover_listen_beside(first) : -1;
    return fd >= 0 ? fd : fcntl(first, F_DUPFD_CLOEXEC, 0);
}

static void give_sockets(struct share *share)
{
    struct descriptors sockets = {.count = shared.listeners.sockets.count};
    for (size_t i = 0; i < sockets.count; i++)
        sockets.items[i] = socket_of(share, shared.listeners.sockets.items[i]);
    descriptors_close(&share->sockets);
    share->sockets = sockets;
}

static void send_sockets(struct worker_slot *slot)
{
    AUTO_BUF body = GUARDED_BUF;
    wire_put_number(&body, supervisor.snapshot->config->listen_tls.is_on);
    wire_put_bytes(&body, buf_view(&supervisor.snapshot->identity));
    slot_send(slot, TO_WORKER_LISTEN, &body, &OWNER(slot, struct share, slot)->sockets);
}

static void closed(struct worker_slot *slot)
{
    loop_free_later(OWNER(slot, struct share, slot));
}

static void keep_shares(size_t count, millis grace)
{
    while (shared.shares.count > count) {
        struct share *share = OWNER(shared.shares.last, struct share, node);
        list_remove(&share->node);
        descriptors_close(&share->sockets);
        slot_close(&share->slot, grace);
    }
    while (shared.shares.count < count) {
        struct share *share = NEW(struct share);
        share->slot =
            (struct worker_slot){SHARED_HOLDER, .send_sockets = send_sockets, .closed = closed};
        list_append(&shared.shares, &share->node);
        give_sockets(share);
        slot_open(&share->slot);
    }
}

void shared_serve(struct listeners *listeners, size_t workers)
{
    descriptors_close(&shared.listeners.sockets);
    shared.listeners = *listeners;

    _Static_assert((int)MOST_LISTENERS <= (int)MOST_ADDRESSES, "every listener has to fit");
    supervisor.listeners.count = listeners->sockets.count;
    for (size_t i = 0; i < listeners->sockets.count; i++)
        supervisor.listeners.items[i] = socket_address(listeners->sockets.items[i]);

    LIST_EACH (struct share, share, &shared.shares, node) {
        give_sockets(share);
        send_sockets(&share->slot);
    }
    keep_shares(listeners->sockets.count ? workers : 0, DRAIN_TIME);
}

void shared_stop(millis grace)
{
    descriptors_close(&shared.listeners.sockets);
    supervisor.listeners.count = 0;
    keep_shares(0, grace);
}

void shared_offer(struct handover *handover)
{
    LIST_EACH (struct share, share, &shared.shares, node)
        for (size_t i = 0; i < share->sockets.count; i++)
            handover_offer(handover, share->sockets.items[i], &shared.listeners.configured[i]);
}

const char *shared_problem(void)
{
    return *shared.listeners.problem.text ? shared.listeners.problem.text : NULL;
}

void shared_describe(cJSON *status)
{
    cJSON *workers = must(cJSON_AddArrayToObject(status, "workers"));
    LIST_EACH (struct share, share, &shared.shares, node)
        if (slot_pid(&share->slot))
            cJSON_AddItemToArray(workers, must(cJSON_CreateNumber(slot_pid(&share->slot))));

    AUTO_STRVEC addresses = {0};
    const struct addresses *bound = &supervisor.listeners;
    for (size_t i = 0; i < bound->count; i++)
        strvec_add(&addresses, bytes_of(address_format(&bound->items[i]).text));
    json_add_strv(status, "listen", strvec_items(&addresses));
    json_add_text(status, "listen_error", shared_problem());
}
