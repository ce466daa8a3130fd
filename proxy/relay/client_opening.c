/* What a client speaks, told from its first bytes. Nothing here consumes them. */
#include "proxy/http/h2.h"
#include "proxy/net/client_hello.h"
#include "proxy/net/socks.h"
#include "proxy/relay/client.h"
#include "proxy/relay/relay.h"
#include "proxy/relay/transparent_listeners.h"

static bool is_tunnel(const struct host *host)
{
    const struct host_rules *host_rules =
        *host->name ? policy_host_rules(relay.policy, host) : NULL;
    return host_rules && host_rules->is_tunnel;
}

/* At a transparent listener, only the hello says whether its host is one that we must not
 * intercept. */
static void open_tls(struct client *client, struct bytes data)
{
    struct host *tunnel = &client->connection_info.tunnel, named = {0};
    if (!*tunnel->name && relay.policy->has_tunnels) {
        if (client_hello_read(data, &named) == HELLO_INCOMPLETE && !relay_is_out_of_memory())
            return;
        named.port = tunnel->port;
    }

    if (!is_tunnel(&named)) {
        client_start_tls(client);
        return;
    }
    *tunnel = named;
    client_start_tunnel(client, NULL);
}

static size_t on_opening(void *owner, struct bytes data)
{
    struct client *client = owner;
    struct bytes start = bytes_first(data, strlen("PRI "));
    bool may_be_h2 = bytes_equal(start, bytes_first(BYTES(H2_PREFACE), start.len));
    if (!client->at_proxy && starts_like_tls(data)) {
        open_tls(client, data);
        return 0;
    }
    if (may_be_h2 && !bytes_is(start, "PRI "))
        return 0;

    stream_retry(client->stream);
    client->connection_info.presumes_h2 = may_be_h2;
    if (may_be_h2)
        client_start_h2(client);
    else if (client->at_proxy && bytes_peek(data, 0) == SOCKS_VERSION)
        client_start_socks(client);
    else
        client_start_h1(client);
    return 0;
}

void client_await_opening(struct client *client)
{
    static const struct client_protocol undecided = {.stream = {on_opening, client_on_ended}};
    client_switch(client, &undecided, NULL);
    timer_set(&client->timer, client_patience(client));
}

/* A sandbox's client that resolves names itself asks for the address that our DNS gave it. */
static struct host meant_by(const struct host *target)
{
    struct address address;
    struct host transparent_listener;
    return !relay.is_shared && host_as_address(target, &address) &&
                   transparent_listeners_destination(relay.policy, &address, &transparent_listener)
               ? transparent_listener
               : *target;
}

/* Any other tunnel is granted unseen, a denied one too: its requests are what is judged, and only
 * a refusal inside it is shown by clients. */
void client_enter_tunnel(struct client *client, const struct host *target, tunnel_answer *answer)
{
    client->at_proxy = client->has_asked = false;
    client->connection_info.tunnel = meant_by(target);
    if (is_tunnel(&client->connection_info.tunnel)) {
        client_start_tunnel(client, answer);
        return;
    }
    if (answer)
        answer(&(struct head){.status = 200}, stream_output(client->stream));
    client_await_opening(client);
}
