#include "proxy/worker/worker.h"

#include <signal.h>

#include "base/log.h"
#include "base/platform.h"
#include "base/process.h"
#include "proxy/confine/confinement.h"
#include "proxy/ipc/messages.h"
#include "proxy/net/channel.h"
#include "proxy/net/link.h"
#include "proxy/net/link_protocol.h"
#include "proxy/net/listener.h"
#include "proxy/relay/client.h"
#include "proxy/relay/inbound.h"
#include "proxy/relay/leaves.h"
#include "proxy/relay/permits.h"
#include "proxy/relay/relay.h"
#include "proxy/relay/transparent_listeners.h"

enum { AUDIT_DELAY = 100 };

static struct {
    struct channel *channel;
    struct listener listeners[MOST_LISTENERS];
    struct buf records, charges;
    unsigned quiet_pings; /* since an exchange last ended */
    struct timer audit_timer, drain_timer;
} worker;

static void send_number(enum from_worker type, uint64_t number)
{
    struct buf body = {0};
    wire_put_number(&body, number);
    channel_send(worker.channel, type, &body, NULL);
}

static void want_leaf(const char *name)
{
    struct buf body = {0};
    wire_put_text(&body, name);
    channel_send(worker.channel, FROM_WORKER_WANT_LEAF, &body, NULL);
}

/* A target may have a key in it. */
static void want_connection(uint64_t id, const struct connection_request *request)
{
    struct buf body = {.care = request->target.len ? BUF_GUARDED : BUF_PLAIN};
    wire_put_number(&body, id);
    connection_request_pack(request, &body);
    channel_send(worker.channel, FROM_WORKER_WANT_CONNECTION, &body, NULL);
}

static void cancel_connection(uint64_t id)
{
    send_number(FROM_WORKER_CANCEL_CONNECTION, id);
}

static void put_payer(const struct token_entry *entry, struct buf *out)
{
    wire_put_text(out, entry->minted_holder ? entry->minted_holder->name : NULL);
    wire_put_text(out, entry->credential);
}

static void want_permit(uint64_t id, const struct permit_request *request)
{
    struct buf body = {0};
    wire_put_number(&body, id);
    wire_put_number(&body, request->counts_for_rates);
    wire_put_number(&body, request->reservation != NULL);
    if (request->reservation)
        cost_pack(request->reservation, &body);
    for (size_t i = 0; i < request->verdict->token_count; i++)
        put_payer(request->verdict->token_entries[i], &body);
    channel_send(worker.channel, FROM_WORKER_WANT_PERMIT, &body, NULL);
}

static void want_approval(uint64_t id, const struct host *host, const struct audit_record *request,
                          const struct token_entry *login)
{
    struct buf body = {0};
    wire_put_number(&body, id);
    wire_put_text(&body, login && login->minted_holder ? login->minted_holder->name : NULL);
    wire_put_text(&body, host->name);
    wire_put_number(&body, host->port);
    wire_put_bytes(&body, bytes_first(request->method, KIB));
    wire_put_bytes(&body, bytes_first(request->path, KIB));
    channel_send(worker.channel, FROM_WORKER_WANT_APPROVAL, &body, NULL);
}

static void end_approval(uint64_t id, bool is_settled)
{
    struct buf body = {0};
    wire_put_number(&body, id);
    wire_put_number(&body, is_settled);
    channel_send(worker.channel, FROM_WORKER_END_APPROVAL, &body, NULL);
}

static void flush_charges(void)
{
    if (buf_len(&worker.charges))
        channel_send(worker.channel, FROM_WORKER_CHARGES, &worker.charges, NULL);
}

static void flush_records(UNUSED void *owner)
{
    timer_stop(&worker.audit_timer);
    flush_charges();
    if (buf_len(&worker.records))
        channel_send(worker.channel, FROM_WORKER_AUDIT, &worker.records, NULL);

    /* Serving goes no faster than it can be recorded. Until the socket has taken the records, only
     * the journal would outlive us. */
    while (channel_backlog(worker.channel) && channel_flush(worker.channel))
        ;
    audit_journal_set_unsent(&relay.journal, NO_BYTES);
}

static void audit(const struct audit_record *record)
{
    worker.quiet_pings = 0;
    audit_pack(record, &worker.records);
    audit_journal_set_unsent(&relay.journal, buf_view(&worker.records));
    if (buf_len(&worker.records) >= AUDIT_BATCH)
        flush_records(NULL);
    else if (!timer_is_set(&worker.audit_timer))
        timer_set(&worker.audit_timer, AUDIT_DELAY);
}

/* Other requests may be waiting for a reservation's end. */
static void charge(uint64_t permit, const struct token_entry *payer, const struct cost *cost)
{
    wire_put_number(&worker.charges, permit);
    put_payer(payer, &worker.charges);
    cost_pack(cost, &worker.charges);
    if (permit || buf_len(&worker.charges) >= AUDIT_BATCH)
        flush_charges();
    else if (!timer_is_set(&worker.audit_timer))
        timer_set(&worker.audit_timer, AUDIT_DELAY);
}

static void stop(UNUSED void *owner)
{
    loop_stop();
}

static void on_shared_client(struct listener *listener, int fd)
{
    if (address_is_loopback(&listener->address))
        client_accept_proxied(fd, false);
    else
        client_accept_remote(fd);
}

static void on_proxied_client(int fd)
{
    client_accept_proxied(fd, false);
}

static struct address on_dns_query(const struct host *name)
{
    return transparent_listeners_lookup(relay.policy, name);
}

static void on_link_changed(bool up)
{
    send_number(FROM_WORKER_LINKED, up);
}

static void close_listeners(void)
{
    for (size_t i = 0; i < MOST_LISTENERS; i++)
        listener_close(&worker.listeners[i]);
}

static void on_hello(struct message *message)
{
    leaves_begin(wire_bytes(&message->body));
}

static void on_policy(struct message *message)
{
    uint64_t number = wire_number(&message->body, UINT64_MAX);
    struct bytes roots = wire_bytes(&message->body);
    struct policy *policy = rules_unpack(&message->body);
    if (!policy)
        log_fatal("the supervisor sent a malformed policy");
    keys_unpack(&message->body, policy, relay.policy);
    relay_adopt(policy, roots);

    struct address transparent_listeners[LINK_MOST_TRANSPARENT_LISTENERS];
    link_want_transparent_listeners(
        transparent_listeners,
        transparent_listeners_list(policy, transparent_listeners, COUNT(transparent_listeners)));
    send_number(FROM_WORKER_CONFIRM, number);
}

static void on_keys(struct message *message)
{
    uint64_t number = wire_number(&message->body, UINT64_MAX);
    keys_unpack(&message->body, relay.policy, relay.policy);
    relay_review();
    send_number(FROM_WORKER_CONFIRM, number);
}

static void on_tokens(struct message *message)
{
    uint64_t number = wire_number(&message->body, UINT64_MAX);
    while (wire_more(&message->body))
        tokens_unpack(&message->body, &relay.tokens);
    if (relay.tokens.replaced.count)
        relay_review();
    send_number(FROM_WORKER_CONFIRM, number);
}

static void on_listen(struct message *message)
{
    static const struct listener_events events = {clients_have_room, .accepted = on_shared_client};
    bool speaks_tls = wire_flag(&message->body);
    listener_tls_prepare(speaks_tls, wire_bytes(&message->body));
    relay.is_shared = true;
    close_listeners();
    for (size_t i = 0; i < size_min(message->fds.count, MOST_LISTENERS); i++)
        listener_open(&worker.listeners[i], take_fd(&message->fds.items[i]), &events);
}

static void on_link(struct message *message)
{
    static const struct link_events events = {clients_have_room, on_proxied_client,
                                              client_accept_direct, on_dns_query, on_link_changed};
    if (message->fds.count != 1)
        log_fatal("the supervisor sent no link");
    link_open(take_fd(&message->fds.items[0]), &events);
}

static void on_publish(struct message *message)
{
    uint16_t inside[MOST_DESCRIPTORS];
    for (size_t i = 0; i < message->fds.count; i++)
        inside[i] = (uint16_t)wire_number(&message->body, UINT16_MAX);
    inbound_listen(&message->fds, inside);
}

static void on_sync(struct message *message)
{
    flush_records(NULL);
    send_number(FROM_WORKER_CONFIRM, wire_number(&message->body, UINT64_MAX));
}

static void on_leaf(struct message *message)
{
    struct bytes name = wire_bytes(&message->body);
    leaves_fill(name, wire_bytes(&message->body));
}

static void on_connection(struct message *message)
{
    uint64_t id = wire_number(&message->body, UINT64_MAX);
    struct refusal refusal;
    connector_answer(id, message->fds.count ? take_fd(&message->fds.items[0]) : -1,
                     refusal_unpack(&message->body, &refusal));
}

static void on_permit(struct message *message)
{
    uint64_t id = wire_number(&message->body, UINT64_MAX);
    struct refusal refusal;
    permit_answer(id, refusal_unpack(&message->body, &refusal));
}

static void on_journal(struct message *message)
{
    audit_journal_open(&relay.journal, message->fds.count ? message->fds.items[0] : -1);
}

static void on_ping(UNUSED struct message *message)
{
    relay_tick();
    if (++worker.quiet_pings == 2)
        platform_return_spare_memory();
    channel_send(worker.channel, FROM_WORKER_PONG, NULL, NULL);
}

static void on_drain(struct message *message)
{
    timer_set(&worker.drain_timer, (millis)wire_number(&message->body, MINUTES(1)));
    close_listeners();
    inbound_close();
    link_close();
    relay_drain();
}

static void on_message(UNUSED void *owner, struct message *message)
{
    static void (*const handlers[])(struct message *) = {
        [TO_WORKER_HELLO] = on_hello,     [TO_WORKER_POLICY] = on_policy,
        [TO_WORKER_LISTEN] = on_listen,   [TO_WORKER_LINK] = on_link,
        [TO_WORKER_LEAF] = on_leaf,       [TO_WORKER_CONNECTION] = on_connection,
        [TO_WORKER_PING] = on_ping,       [TO_WORKER_DRAIN] = on_drain,
        [TO_WORKER_PUBLISH] = on_publish, [TO_WORKER_SYNC] = on_sync,
        [TO_WORKER_PERMIT] = on_permit,   [TO_WORKER_KEYS] = on_keys,
        [TO_WORKER_TOKENS] = on_tokens,   [TO_WORKER_JOURNAL] = on_journal,
    };
    if (message->type < COUNT(handlers))
        handlers[message->type](message);
    if (message->type >= COUNT(handlers) || !wire_done(&message->body))
        log_fatal("the supervisor sent a malformed message");
}

int worker_main(void)
{
    static const struct relay_hooks hooks = {want_leaf,   want_connection, cancel_connection,
                                             want_permit, charge,          audit,
                                             loop_stop,   want_approval,   end_approval};
    static const struct channel_events events = {on_message, stop};

    log_is_relayed = true;
    platform_die_with_parent();
    platform_name_process("hermes-egress");
    platform_close_from(CHILD_EXTRA_FD + 1);

    /* A service manager signals every process at once; the supervisor decides when we stop. */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);

    platform_keep_spare_memory();
    loop_begin();
    relay.hooks = &hooks;
    timer_init(&worker.audit_timer, flush_records, NULL);
    timer_init(&worker.drain_timer, stop, NULL);
    worker.channel = channel_open(CHILD_EXTRA_FD, LARGEST_TO_WORKER, true, &events, NULL);
    /* OpenSSL reads its settings and its providers when they are first needed. */
    SSL_CTX_free(SSL_CTX_new(TLS_method()));
    send_number(FROM_WORKER_CONFINED, confinement_enter(CONFINED_WORKER));
    loop_run();

    close_listeners();
    inbound_close();
    link_close();
    relay_end();
    flush_records(NULL);
    audit_journal_close(&relay.journal);
    channel_flush(worker.channel);
    channel_close(worker.channel);
    timer_stop(&worker.drain_timer);
    loop_end();
    return 0;
}
