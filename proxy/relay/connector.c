#include "proxy/relay/connector.h"

#include <errno.h>

#include "proxy/http/h1.h"
#include "proxy/net/loop.h"
#include "proxy/net/sockets.h"
#include "proxy/net/tls.h"
#include "proxy/policy/addresses.h"
#include "proxy/relay/lookups.h"
#include "proxy/relay/parent.h"
#include "proxy/relay/relay.h"

#define TIME_LIMIT SECONDS(30)

struct connector {
    struct destination to;
    connector_done *done;
    void *owner;
    struct task start;
    struct timer deadline;

    struct host next_hop; /* the destination, or the parent proxy */
    bool has_next_hop_answered;
    struct h1_parser parent_parser;
    struct cache_wait lookup;
    struct dial *dial;
    struct stream *stream;
};

void connector_cancel(struct connector *connector)
{
    task_cancel(&connector->start);
    timer_stop(&connector->deadline);
    lookups_cancel(&connector->lookup);
    dial_cancel(connector->dial);
    stream_close(connector->stream);
    loop_free_later(connector);
}

static void succeed(struct connector *connector)
{
    struct stream *stream = connector->stream;
    connector->stream = NULL;
    connector_cancel(connector);
    connector->done(connector->owner, stream, NULL);
}

static void give_up(struct connector *connector, const struct refusal *refusal)
{
    connector_cancel(connector);
    connector->done(connector->owner, NULL, refusal);
}

static void give_up_because(struct connector *connector, enum refusal_code code, const char *step,
                            const char *cause, const char *advice)
{
    struct refusal refusal;
    bool is_parent = connector->to.via_parent && !connector->has_next_hop_answered;
    refusal_set(&refusal, code, "Cannot %s %s%s: %s. %s", step,
                is_parent ? "the parent proxy " : "",
                host_format(is_parent ? &connector->next_hop : &connector->to.host).text, cause,
                is_parent ? "Check upstream.proxy in egress.yaml." : advice);
    give_up(connector, &refusal);
}

static void on_deadline(void *owner)
{
    struct connector *connector = owner;
    give_up_because(connector, REFUSAL_UPSTREAM_TIMEOUT,
                    connector->lookup.node.list ? "resolve" : "connect to", "it took too long",
                    "Check the host's own network.");
}

static size_t on_early_data(UNUSED void *owner, UNUSED struct bytes data)
{
    return 0;
}

static void on_handshake_failed(void *owner, UNUSED enum stream_end how)
{
    struct connector *connector = owner;
    const char *problem = tls_certificate_problem(stream_tls(connector->stream));
    const char *failure = stream_tls_failure(connector->stream);
    if (problem)
        give_up_because(
            connector, REFUSAL_UPSTREAM_CERTIFICATE, "trust the certificate of", problem,
            "If a private CA signs it, name that CA in upstream.ca_file in egress.yaml.");
    else
        give_up_because(connector,
                        failure ? REFUSAL_UPSTREAM_PROTOCOL : REFUSAL_UPSTREAM_UNREACHABLE,
                        "agree on TLS with", failure ? failure : "it closed the connection",
                        "Check that this port speaks TLS 1.2 or later.");
}

static void on_secured(void *owner)
{
    succeed(owner);
}

static void on_reached(struct connector *connector)
{
    static const struct stream_events handshake = {on_early_data, on_handshake_failed,
                                                   .secured = on_secured};
    connector->has_next_hop_answered = true;
    if (!connector->to.secure) {
        succeed(connector);
        return;
    }
    stream_hand_to(connector->stream, &handshake, connector);
    stream_start_tls(connector->stream, tls_connect(relay.upstream_tls, &connector->to.host,
                                                    connector->to.protocol == UPSTREAM_HTTP));
}

static void on_parent_closed(void *owner, UNUSED enum stream_end how)
{
    give_up_because(owner, REFUSAL_UPSTREAM_UNREACHABLE, "use", "it closed the connection", "");
}

/* Only the head is read: what follows a 2xx is the tunnel, whatever the fields say. */
static size_t on_parent_answer(void *owner, struct bytes data)
{
    struct connector *connector = owner;
    struct bytes rest = data;
    struct h1_event event;
    struct refusal refusal;
    enum h1_step step = h1_parse(&connector->parent_parser, &rest, &event);

    if (step == H1_FLAW) {
        give_up_because(connector, REFUSAL_UPSTREAM_PROTOCOL, "understand", event.flaw.what, "");
    } else if (step == H1_HEAD && event.head.status >= 300) {
        parent_refusal(&connector->to.host, event.head.status, &refusal);
        give_up(connector, &refusal);
    } else if (step == H1_HEAD && event.head.status >= 200) {
        on_reached(connector);
    }
    return data.len - rest.len;
}

static void refuse_own_address(struct connector *connector)
{
    give_up_because(connector, REFUSAL_ADDRESS_NOT_ALLOWED, "connect to",
                    "that is this proxy's own listener", "A request cannot be sent there.");
}

static void on_dialled(void *owner, int fd, int error)
{
    static const struct stream_events parent = {on_parent_answer, .ended = on_parent_closed};
    struct connector *connector = owner;
    connector->dial = NULL;
    if (fd < 0) {
        bool ours = error == EMFILE || error == ENFILE;
        give_up_because(connector, ours ? REFUSAL_OVERLOADED : REFUSAL_UPSTREAM_UNREACHABLE,
                        "connect to", strerror(error),
                        ours ? "Raise the daemon's limit on open files."
                             : "Check that the host itself can reach it.");
        return;
    }

    /* Which addresses are this machine's shows only now: both ends of the socket have the same. */
    struct address own = socket_address(fd), peer = socket_peer(fd);
    socket_keep_alive(fd);
    connector->stream = stream_open(fd, STREAM_UPSTREAM);
    if (address_is_own(&relay.own_listeners, &peer, address_same_ip(&own, &peer))) {
        refuse_own_address(connector);
    } else if (connector->to.via_parent && !parent_takes_urls(&connector->to)) {
        connector->parent_parser =
            (struct h1_parser){relay_limits()->head_bytes, .reads_responses = true};
        stream_hand_to(connector->stream, &parent, connector);
        parent_write_connect(relay.policy->config, relay.policy->parent.key, &connector->to.host,
                             stream_output(connector->stream));
    } else {
        on_reached(connector);
    }
}

static void dial(struct connector *connector, const struct addresses *addresses)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (address_is_own(&relay.own_listeners, &addresses->items[i], false)) {
            refuse_own_address(connector);
            return;
        }
    connector->dial = dial_start(addresses, on_dialled, connector);
}

/* The parent proxy's own address is the user's explicit choice, and is not vetted. */
static void dial_vetted(struct connector *connector, struct addresses addresses)
{
    struct refusal refusal;
    for (size_t i = 0; i < addresses.count; i++)
        addresses.items[i].port = connector->next_hop.port;

    if (connector->to.via_parent ||
        addresses_vet(relay.policy->config, &connector->to.host, &addresses, &refusal))
        dial(connector, &addresses);
    else
        give_up(connector, &refusal);
}

static void on_resolved(void *owner, void *answer)
{
    const struct lookup *lookup = answer;
    if (lookup->addresses.count)
        dial_vetted(owner, lookup->addresses);
    else
        give_up_because(owner, REFUSAL_UPSTREAM_UNREACHABLE, "resolve", lookup->problem,
                        "Check the name, and the host's own DNS.");
}

static void on_start(void *owner)
{
    struct connector *connector = owner;
    const struct config *config = relay.policy->config;
    const struct host *hop = &connector->next_hop;
    struct addresses one = {.count = 1};
    struct refusal refusal;
    const struct lookup *known;

    connector->next_hop = connector->to.via_parent ? config->upstream.proxy : connector->to.host;
    if (connector->to.is_host_port)
        dial(connector,
             &(struct addresses){{address_loopback(hop->port), {.ip[15] = 1, hop->port}}, 2});
    else if (!addresses_vet_name(config, &connector->to.host, &refusal))
        give_up(connector, &refusal);
    else if (addresses_pinned(config, hop, &one.items[0]))
        dial(connector, &one);
    else if (host_as_address(hop, &one.items[0]))
        dial_vetted(connector, one);
    else if ((known = lookups_get(hop->name, &connector->lookup)))
        on_resolved(connector, (void *)known);
}

struct connector *connector_start(const struct destination *to, connector_done *done, void *owner)
{
    struct connector *connector = NEW(struct connector);
    *connector = (struct connector){*to, done, owner, .start = TASK(on_start, connector)};
    connector->lookup = (struct cache_wait){.answered = on_resolved, .owner = connector};
    timer_init(&connector->deadline, on_deadline, connector);
    timer_set(&connector->deadline, TIME_LIMIT);
    task_schedule(&connector->start);
    return connector;
}
