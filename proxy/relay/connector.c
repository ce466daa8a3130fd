#include "proxy/relay/connector.h"

#include "proxy/net/loop.h"
#include "proxy/net/tls.h"
#include "proxy/relay/relay.h"

#define QUEUE_TIME     SECONDS(30)
#define HANDSHAKE_TIME SECONDS(30)

struct connector {
    struct node node;
    uint64_t id;
    struct destination to;
    struct buf line;
    const struct tls_resumption *resumption;
    connector_done *done;
    void *owner;
    struct timer deadline;
    struct stream *stream;
};

static struct list queued, asked;
static size_t unanswered;

static void ask_more(void)
{
    static uint64_t last_id;
    while (queued.first && unanswered < MOST_OPEN_CONNECTION_REQUESTS) {
        struct connector *connector = OWNER(queued.first, struct connector, node);
        struct bytes target = buf_view(&connector->line), method = bytes_cut(&target, ' ');
        list_append(&asked, &connector->node);
        timer_stop(&connector->deadline);
        unanswered++;
        relay.hooks->want_connection(
            connector->id = ++last_id,
            &(struct connection_request){connector->to.host, method, target});
    }
}

void connector_cancel(struct connector *connector)
{
    if (connector->node.list == &asked)
        relay.hooks->cancel_connection(connector->id);
    list_remove(&connector->node);
    timer_stop(&connector->deadline);
    stream_close(connector->stream);
    buf_free(&connector->line);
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
    refusal_set(&refusal, code, "Cannot %s %s: %s. %s", step, host_format(&connector->to.host).text,
                cause, advice);
    give_up(connector, &refusal);
}

static void on_deadline(void *owner)
{
    give_up_because(owner, REFUSAL_UPSTREAM_TIMEOUT, "connect to", "it took too long",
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

static void on_connected(struct connector *connector, int fd)
{
    static const struct stream_events handshake = {on_early_data, on_handshake_failed,
                                                   .secured = on_secured};
    connector->stream = stream_open(fd, STREAM_UPSTREAM);
    if (!connector->to.secure) {
        succeed(connector);
        return;
    }
    timer_set(&connector->deadline, HANDSHAKE_TIME);
    stream_hand_to(connector->stream, &handshake, connector);
    SSL *ssl = tls_connect(relay.upstream_tls, &connector->to.host,
                           connector->to.protocol == UPSTREAM_HTTP);
    tls_resumption_offer(connector->resumption, ssl);
    stream_start_tls(connector->stream, ssl);
}

static struct connector *take_asked(uint64_t id)
{
    LIST_EACH (struct connector, connector, &asked, node)
        if (connector->id == id) {
            list_remove(&connector->node);
            return connector;
        }
    return NULL;
}

void connector_answer(uint64_t id, int fd, const struct refusal *refusal)
{
    struct connector *connector = take_asked(id);
    unanswered -= unanswered > 0;
    ask_more();
    if (!connector)
        release_fd(&fd);
    else if (refusal)
        give_up(connector, refusal);
    else if (fd < 0)
        give_up_because(connector, REFUSAL_OVERLOADED, "connect to", "Too many open files",
                        "Raise the daemon's limit on open files.");
    else
        on_connected(connector, fd);
}

struct connector *connector_start(const struct destination *to, struct bytes line,
                                  const struct tls_resumption *resumption, connector_done *done,
                                  void *owner)
{
    struct connector *connector = NEW(struct connector);
    *connector = (struct connector){
        .to = *to, .line.care = BUF_WIPED, .resumption = resumption, done, owner};
    buf_add(&connector->line, line);
    timer_init(&connector->deadline, on_deadline, connector);
    list_append(&queued, &connector->node);
    ask_more();
    if (connector->node.list == &queued)
        timer_set(&connector->deadline, QUEUE_TIME);
    return connector;
}
