#include "proxy/relay/client.h"

#include <stdlib.h>

#include "base/encoding.h"
#include "proxy/policy/decide.h"
#include "proxy/relay/leaves.h"
#include "proxy/relay/relay.h"
#include "proxy/relay/transparent_listeners.h"

#define SURPLUS_TIME SECONDS(2)
#define DRAIN_GRACE  SECONDS(1) /* for a client that is about to send its first request */
enum { MOST_SURPLUS = 64 };

static struct list clients, surplus;

void client_switch(struct client *client, const struct client_protocol *protocol, void *session)
{
    const struct client_protocol *old = client->protocol;
    void *old_session = client->session;
    client->protocol = protocol;
    client->session = session;
    if (protocol)
        stream_hand_to(client->stream, &protocol->stream, client);
    if (old && old->detach)
        old->detach(old_session);
}

/* A client that distrusts our CA, or speaks no HTTP, leaves a trace of where it wanted to go. */
static void audit_unused_tunnel(const struct client *client)
{
    struct destination to = connection_destination(&client->connection_info);
    const struct host_rules *host_rules;
    struct refusal refusal = {.code = REFUSAL_BAD_REQUEST};
    if (client->has_asked || !*to.host.name ||
        (policy_admits_host(relay.policy, &to.host, &host_rules, &refusal) &&
         !stream_tls_failure(client->stream)))
        return;

    AUTO_BUF host = {0};
    policy_mask(relay.policy, bytes_of(to.host.name), &host);
    relay.hooks->audit(&(struct audit_record){.time = clock_wall(),
                                              .method = BYTES("CONNECT"),
                                              .host = buf_view(&host),
                                              .port = to.host.port,
                                              .code = refusal.code});
}

static void dispose(struct client *client, void (*close_stream)(struct stream *))
{
    if (!client->protocol)
        return;
    client_switch(client, NULL, NULL);
    audit_unused_tunnel(client);
    if (client->twin)
        client->twin->twin = NULL;
    client->twin = NULL;

    close_stream(client->stream);
    timer_stop(&client->timer);
    leaves_cancel(&client->leaf_wait);
    X509_free(client->leaf);
    loop_free_later(client->connection_info.password);
    list_remove(&client->node);
    loop_free_later(client);
    if (relay.draining && clients.count + surplus.count == 0)
        relay.hooks->drained();
}

void client_close(struct client *client)
{
    dispose(client, stream_close);
}

/* A socket pair carries no reset, and clients take a missing close_notify for a proper end. */
void client_reset(struct client *client)
{
    struct client *twin = client->twin;
    dispose(client, stream_reset);
    if (twin)
        dispose(twin, stream_reset);
}

void client_on_ended(void *owner, UNUSED enum stream_end how)
{
    client_close(owner);
}

millis client_patience(const struct client *client)
{
    return relay.draining       ? DRAIN_GRACE
           : client->is_surplus ? SURPLUS_TIME
                                : relay_limits()->head_timeout;
}

static size_t discard(UNUSED void *owner, struct bytes data)
{
    return data.len;
}

static void on_flushed(void *owner)
{
    client_close(owner);
}

static void on_lingering_ended(void *owner, enum stream_end how)
{
    static const struct client_protocol flushing = {
        .stream = {discard, client_on_ended, .drained = on_flushed}};
    struct client *client = owner;
    if (how == STREAM_CUT || stream_is_flushed(client->stream))
        client_close(client);
    else
        client_switch(client, &flushing, NULL);
}

static void on_lingering_drained(void *owner)
{
    struct client *client = owner;
    timer_set(&client->timer, relay.draining ? 0 : client_patience(client));
}

static void drain_lingering(void *owner)
{
    if (stream_is_flushed(((struct client *)owner)->stream))
        client_close(owner);
}

void client_linger(struct client *client, enum stream_end how)
{
    static const struct client_protocol lingering = {
        .stream = {discard, on_lingering_ended, .drained = on_lingering_drained},
        .drain = drain_lingering};

    client_switch(client, &lingering, NULL);
    stream_shut(client->stream, how);
    stream_resume(client->stream);
    timer_set(&client->timer, relay_limits()->silence_timeout);
    if (stream_has_ended(client->stream))
        on_lingering_ended(client, STREAM_CLOSED);
    else if (stream_is_flushed(client->stream))
        on_lingering_drained(client);
}

bool client_authenticate(struct client *client, struct bytes password)
{
    const struct token_entry *entry = policy_token(relay.policy, password);
    if (!entry || (client->needs_password && !entry->minted_holder))
        return !client->needs_password;
    free(client->connection_info.password);
    client->connection_info.password = bytes_copy(password);
    return true;
}

/* It is judged for each request, as it may have been revoked since. */
static bool has_password(struct client *client, const struct head *request)
{
    const struct field *field = fields_find(&request->fields, FIELD_PROXY_AUTHORIZATION);
    struct bytes value = field ? field->value : NO_BYTES;
    AUTO_BUF decoded = {0};
    if (client->at_proxy && bytes_skip_nocase(&value, "Basic ") &&
        base64_decode(bytes_trim(value), &decoded)) {
        struct bytes password = buf_view(&decoded);
        bytes_cut(&password, ':');
        client_authenticate(client, password);
    }
    return client->connection_info.password
               ? policy_token(relay.policy, bytes_of(client->connection_info.password)) != NULL
               : !client->needs_password;
}

bool client_admit(struct client *client, const struct head *request, struct refusal *refusal)
{
    if (!has_password(client, request))
        return refuse(refusal, REFUSAL_PROXY_AUTH_REQUIRED,
                      "This listener is not on loopback, so it wants a minted token as the proxy "
                      "password. `hermes-egress token mint NAME` prints a proxy URL that has one.");

    /* A tunnel is granted even so, as clients hide the body of a refused CONNECT. */
    if (client->is_surplus && !(client->at_proxy && bytes_is(request->method, "CONNECT")))
        return refuse(refusal, REFUSAL_OVERLOADED,
                      "More than %zu connections are open. Close some, or raise limits.connections "
                      "in egress.yaml.",
                      relay_connection_limit());
    return true;
}

void client_explain_flaw(const struct client *client, struct flaw flaw, struct refusal *refusal)
{
    struct destination to = connection_destination(&client->connection_info);
    const struct host_rules *host_rules;
    if (!*to.host.name || policy_admits_host(relay.policy, &to.host, &host_rules, refusal))
        refusal_for_flaw(refusal, flaw, relay_limits()->head_bytes);
}

static void on_timer(void *owner)
{
    struct client *client = owner;
    if (client->protocol->timed_out)
        client->protocol->timed_out(client);
    else
        client_close(client);
}

bool clients_have_room(void)
{
    return clients.count < relay_connection_limit() || surplus.count < MOST_SURPLUS;
}

static struct client *client_new(int fd)
{
    struct client *client = NEW(struct client);
    client->stream = stream_open(fd, STREAM_CLIENT);
    client->is_surplus = clients.count >= relay_connection_limit();
    list_append(client->is_surplus ? &surplus : &clients, &client->node);
    timer_init(&client->timer, on_timer, client);
    return client;
}

void client_accept_proxied(int fd, bool needs_password)
{
    struct client *client = client_new(fd);
    client->at_proxy = true;
    client->needs_password = needs_password;
    client_await_opening(client);
}

void client_accept_inner(int fd, struct client *outer)
{
    struct client *client = client_new(fd);
    client->at_proxy = client->needs_password = true;
    client->twin = outer;
    outer->twin = client;
    client_await_opening(client);
}

void client_accept_remote(int fd)
{
    if (listener_tls_is_wanted())
        client_start_listener_tls(client_new(fd));
    else
        client_accept_proxied(fd, true);
}

void client_accept_direct(int fd, const struct address *transparent_listener)
{
    struct host target;
    transparent_listeners_destination(relay.policy, transparent_listener, &target);
    client_enter_tunnel(client_new(fd), &target, NULL);
}

void clients_drain(void)
{
    if (clients.count + surplus.count == 0)
        relay.hooks->drained();
    LIST_EACH (struct client, client, &surplus, node)
        client_close(client);

    LIST_EACH (struct client, client, &clients, node) {
        if (!client->has_asked)
            timer_set(&client->timer, DRAIN_GRACE);
        else if (client->protocol->drain)
            client->protocol->drain(client);
    }
}

void clients_close(void)
{
    LIST_EACH (struct client, client, &surplus, node)
        client_close(client);
    LIST_EACH (struct client, client, &clients, node)
        client_close(client);
    client_tls_end();
    listener_tls_prepare(false, NO_BYTES);
}
