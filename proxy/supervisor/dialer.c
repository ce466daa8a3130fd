#include "proxy/supervisor/dialer.h"

#include <errno.h>

#include "proxy/http/h1.h"
#include "proxy/net/sockets.h"
#include "proxy/policy/addresses.h"
#include "proxy/relay/parent.h"
#include "proxy/supervisor/context.h"

#define TIME_LIMIT SECONDS(30)

struct dialer {
    struct policy *policy;
    struct resolver *resolver;
    struct host host;
    dialer_done *done;
    void *owner;
    struct task start;
    struct timer deadline;

    struct host next_hop; /* the host, or the parent proxy */
    bool is_host_port, via_parent, asks_for_tunnel;
    struct cache_wait lookup;
    struct dial *dial;
    int fd;

    /* Only with a parent proxy. */
    struct buf unsent, answer;
    struct watch ready;
};

void dialer_cancel(struct dialer *dialer)
{
    task_cancel(&dialer->start);
    timer_stop(&dialer->deadline);
    resolver_cancel(dialer->resolver, &dialer->lookup);
    dial_cancel(dialer->dial);
    watch_stop(&dialer->ready);
    release_fd(&dialer->fd);
    buf_free(&dialer->unsent);
    buf_free(&dialer->answer);
    policy_drop(dialer->policy);
    loop_free_later(dialer);
}

static void finish(struct dialer *dialer, const struct refusal *refusal)
{
    int fd = refusal ? -1 : take_fd(&dialer->fd);
    dialer_cancel(dialer);
    dialer->done(dialer->owner, fd, refusal);
}

static void give_up(struct dialer *dialer, enum refusal_code code, const char *step,
                    const char *cause, const char *advice)
{
    struct refusal refusal;
    refusal_set(&refusal, code, "Cannot %s %s%s: %s. %s", step,
                dialer->via_parent ? "the parent proxy " : "", host_format(&dialer->next_hop).text,
                cause, dialer->via_parent ? "Check upstream.proxy in egress.yaml." : advice);
    finish(dialer, &refusal);
}

static void on_deadline(void *owner)
{
    struct dialer *dialer = owner;
    give_up(dialer, REFUSAL_UPSTREAM_TIMEOUT, dialer->lookup.node.list ? "resolve" : "connect to",
            "it took too long", "Check the host's own network.");
}

static void await(struct dialer *dialer, enum watch_kind kind, callback *ready)
{
    watch_stop(&dialer->ready);
    watch_init(&dialer->ready, kind, dialer->fd, ready, dialer);
    watch_start(&dialer->ready);
}

static void judge_answer(struct dialer *dialer, enum h1_step step, const struct h1_event *event)
{
    struct refusal refusal;
    if (step == H1_FLAW) {
        give_up(dialer, REFUSAL_UPSTREAM_PROTOCOL, "understand", event->flaw.what, "");
    } else if (step == H1_HEAD && event->head.status >= 300) {
        parent_refusal(&dialer->host, event->head.status, &refusal);
        finish(dialer, &refusal);
    } else if (step == H1_HEAD && event->head.status >= 200) {
        finish(dialer, NULL);
    } else if (step == H1_HEAD) {
        buf_clear(&dialer->answer);
    }
}

/* Only the head is taken from the socket: what follows a 2xx is the tunnel, whatever the fields
 * say.
 */
static void read_answer(void *owner)
{
    struct dialer *dialer = owner;
    size_t earlier = buf_len(&dialer->answer);
    char *room = buf_reserve(&dialer->answer, 4 * KIB);
    ssize_t count = recv(dialer->fd, room, 4 * KIB, MSG_PEEK);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (count <= 0) {
        give_up(dialer, REFUSAL_UPSTREAM_UNREACHABLE, "use", "it closed the connection", "");
        return;
    }

    buf_commit(&dialer->answer, (size_t)count);
    struct h1_parser parser = {dialer->policy->config->limits.head_bytes, .reads_responses = true};
    struct bytes rest = buf_view(&dialer->answer);
    struct h1_event event;
    enum h1_step step = h1_parse(&parser, &rest, &event);
    recv(dialer->fd, room, buf_len(&dialer->answer) - earlier - (step == H1_HEAD ? rest.len : 0),
         0);
    judge_answer(dialer, step, &event);
}

static void write_to_parent(void *owner)
{
    struct dialer *dialer = owner;
    struct bytes unsent = buf_view(&dialer->unsent);
    ssize_t count = send(dialer->fd, unsent.ptr, unsent.len, MSG_NOSIGNAL);
    buf_consume(&dialer->unsent, count > 0 ? (size_t)count : 0);
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        give_up(dialer, REFUSAL_UPSTREAM_UNREACHABLE, "use", "it closed the connection", "");
    else if (buf_len(&dialer->unsent))
        await(dialer, WATCH_WRITE, write_to_parent);
    else if (dialer->asks_for_tunnel)
        await(dialer, WATCH_READ, read_answer);
    else
        finish(dialer, NULL);
}

static void refuse_own_address(struct dialer *dialer)
{
    give_up(dialer, REFUSAL_ADDRESS_NOT_ALLOWED, "connect to", "that is this proxy's own listener",
            "A request cannot be sent there.");
}

static void on_dialled(void *owner, int fd, int error)
{
    struct dialer *dialer = owner;
    dialer->dial = NULL;
    dialer->fd = fd;
    if (fd < 0) {
        bool ours = error == EMFILE || error == ENFILE;
        give_up(dialer, ours ? REFUSAL_OVERLOADED : REFUSAL_UPSTREAM_UNREACHABLE, "connect to",
                strerror(error),
                ours ? "Raise the daemon's limit on open files."
                     : "Check that the host itself can reach it.");
        return;
    }

    /* Which addresses are this machine's shows only now: both ends of the socket have the same. */
    struct address own = socket_address(fd), peer = socket_peer(fd);
    socket_keep_alive(fd);
    if (address_is_own(&supervisor.listeners, &peer, address_same_ip(&own, &peer)))
        refuse_own_address(dialer);
    else if (dialer->via_parent)
        write_to_parent(dialer);
    else
        finish(dialer, NULL);
}

static void dial(struct dialer *dialer, const struct addresses *addresses)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (address_is_own(&supervisor.listeners, &addresses->items[i], false)) {
            refuse_own_address(dialer);
            return;
        }
    dialer->dial = dial_start(addresses, on_dialled, dialer);
}

/* The parent proxy's own address is the user's explicit choice, and is not vetted. */
static void dial_vetted(struct dialer *dialer, struct addresses addresses)
{
    struct refusal refusal;
    for (size_t i = 0; i < addresses.count; i++)
        addresses.items[i].port = dialer->next_hop.port;

    if (dialer->via_parent ||
        addresses_vet(dialer->policy->config, &dialer->host, &addresses, &refusal))
        dial(dialer, &addresses);
    else
        finish(dialer, &refusal);
}

static void on_resolved(void *owner, void *answer)
{
    const struct lookup *lookup = answer;
    if (lookup->addresses.count)
        dial_vetted(owner, lookup->addresses);
    else
        give_up(owner, REFUSAL_UPSTREAM_UNREACHABLE, "resolve", lookup->problem,
                "Check the name, and the host's own DNS.");
}

static void on_start(void *owner)
{
    struct dialer *dialer = owner;
    const struct config *config = dialer->policy->config;
    const struct host *hop = &dialer->next_hop;
    struct addresses one = {.count = 1};
    struct refusal refusal;
    const struct lookup *known;

    if (!dialer->via_parent && !dialer->asks_for_tunnel)
        give_up(dialer, REFUSAL_UPSTREAM_UNREACHABLE, "reach", "upstream.proxy has just changed",
                "Try again.");
    else if (dialer->is_host_port)
        dial(dialer,
             &(struct addresses){{address_loopback(hop->port), {.ip[15] = 1, hop->port}}, 2});
    else if (!addresses_vet_name(config, &dialer->host, &refusal))
        finish(dialer, &refusal);
    else if (addresses_pinned(config, hop, &one.items[0]))
        dial(dialer, &one);
    else if (host_as_address(hop, &one.items[0]))
        dial_vetted(dialer, one);
    else if ((known = resolver_get(dialer->resolver, hop->name, &dialer->lookup)))
        on_resolved(dialer, (void *)known);
}

struct dialer *dialer_start(struct policy *policy, struct resolver *resolver,
                            const struct connection_request *request, dialer_done *done,
                            void *owner)
{
    const struct config *config = policy->config;
    const struct host_rules *rules = policy_host_rules(policy, &request->host);
    struct dialer *dialer = NEW(struct dialer);
    *dialer =
        (struct dialer){policy_hold(policy),    resolver, request->host,           done, owner,
                        TASK(on_start, dialer), .fd = -1, .unsent.care = BUF_WIPED};
    dialer->is_host_port = rules && rules->is_host_port;
    dialer->via_parent = !dialer->is_host_port && addresses_via_parent(config, &request->host);
    dialer->asks_for_tunnel = request->method.len == 0;
    dialer->next_hop = dialer->via_parent ? config->upstream.proxy : request->host;
    if (dialer->via_parent && dialer->asks_for_tunnel)
        parent_write_connect(config, keyring_proxy_auth(&supervisor.snapshot->keyring)->secret,
                             &request->host, &dialer->unsent);
    else if (dialer->via_parent)
        parent_write_start(config, request, &dialer->unsent);

    dialer->lookup = (struct cache_wait){.answered = on_resolved, .owner = dialer};
    timer_init(&dialer->deadline, on_deadline, dialer);
    timer_set(&dialer->deadline, TIME_LIMIT);
    task_schedule(&dialer->start);
    return dialer;
}
