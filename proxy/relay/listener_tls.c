/* TLS to the shared listener itself, which keeps a proxy password off the network.
 *
 * A tunnel inside it has TLS of its own, and a stream has one layer. So this client only decrypts,
 * into a socket pair, whose other end is a client like any other. */
#include <sys/socket.h>

#include "base/log.h"
#include "base/platform.h"
#include "ca/identity.h"
#include "proxy/http/h1.h"
#include "proxy/net/client_hello.h"
#include "proxy/net/sockets.h"
#include "proxy/net/tls.h"
#include "proxy/relay/client.h"
#include "proxy/relay/relay.h"

static SSL_CTX *context;

static struct stream *inner_of(const struct client *client)
{
    return client->session;
}

/* While the inner client lives, its own limits come first. */
static void note_activity(struct client *client)
{
    timer_set(&client->timer,
              stream_has_ended(inner_of(client)) && stream_is_flushed(client->stream)
                  ? client_patience(client)
                  : 2 * relay_limits()->silence_timeout);
}

static size_t pass(struct client *client, struct bytes data, struct stream *from, struct stream *to)
{
    note_activity(client);
    stream_forward(from, to, data);
    return data.len;
}

static size_t on_outer_data(void *owner, struct bytes data)
{
    struct client *client = owner;
    return pass(client, data, client->stream, inner_of(client));
}

static size_t on_inner_data(void *owner, struct bytes data)
{
    struct client *client = owner;
    return pass(client, data, inner_of(client), client->stream);
}

static void finish_if_done(struct client *client)
{
    struct stream *inner = inner_of(client);
    if (stream_has_ended(inner) &&
        (relay.draining || (stream_has_ended(client->stream) && stream_is_flushed(inner))))
        client_linger(client, STREAM_CLOSED);
    else
        note_activity(client);
}

static void on_outer_drained(void *client)
{
    stream_resume(inner_of(client));
    finish_if_done(client);
}

static void on_inner_drained(void *owner)
{
    struct client *client = owner;
    stream_resume(client->stream);
    finish_if_done(client);
}

static void on_outer_ended(void *client, enum stream_end how)
{
    if (how == STREAM_CUT) {
        client_close(client);
        return;
    }
    stream_shut(inner_of(client), STREAM_CLOSED);
    finish_if_done(client);
}

static void on_inner_ended(void *owner, enum stream_end how)
{
    struct client *client = owner;
    if (how == STREAM_CUT) {
        client_linger(client, STREAM_CUT);
        return;
    }
    stream_shut(client->stream, STREAM_CLOSED);
    finish_if_done(client);
}

static void drain(void *client)
{
    finish_if_done(client);
}

static void detach(void *inner)
{
    stream_close(inner);
}

static void on_secured(void *owner)
{
    static const struct client_protocol outer = {
        {on_outer_data, on_outer_ended, .drained = on_outer_drained}, NULL, drain, detach};
    static const struct stream_events inner_events = {on_inner_data, on_inner_ended,
                                                      .drained = on_inner_drained};
    struct client *client = owner;
    int pair[2];
    if (client->is_surplus || !platform_socket_pair(pair, NONBLOCKING)) {
        client_close(client);
        return;
    }
    struct stream *inner = stream_open(pair[0], STREAM_CLIENT);
    stream_hand_to(inner, &inner_events, client);
    client->connection_info = (struct connection_info){0};
    client->has_asked = true; /* whatever it asks is the inner client's to record */
    client_switch(client, &outer, inner);
    note_activity(client);
    client_accept_inner(pair[1], client);
}

/* A client that dials an address sends no name. */
static int attach_leaf(SSL *ssl, UNUSED void *unused)
{
    struct client *client = SSL_get_app_data(ssl);
    struct address own = stream_address(client->stream);
    return client_attach_leaf(client, address_format_ip(&own).text);
}

static size_t on_handshake_data(UNUSED void *owner, UNUSED struct bytes data)
{
    return 0;
}

static size_t on_opening(void *owner, struct bytes data)
{
    static const struct client_protocol handshake = {
        .stream = {on_handshake_data, client_on_ended, .secured = on_secured}};
    struct client *client = owner;
    if (starts_like_tls(data) && context) {
        client_switch(client, &handshake, NULL);
        stream_start_tls(client->stream, tls_accept(context, client));
        return 0;
    }
    struct refusal refusal;
    struct own_response response;
    refusal_set(&refusal, REFUSAL_BAD_REQUEST,
                "This listener speaks TLS. Give the proxy's URL as https://, and have a password "
                "that was just sent in the clear revoked: hermes-egress token revoke NAME");
    refusal_respond(&refusal, &response);
    h1_write_response(&response.head, (struct h1_framing){.is_last = true},
                      stream_output(client->stream));
    buf_add(stream_output(client->stream), buf_view(&response.body));
    buf_free(&response.body);
    client_linger(client, STREAM_CLOSED);
    return data.len;
}

void client_start_listener_tls(struct client *client)
{
    static const struct client_protocol opening = {.stream = {on_opening, client_on_ended}};
    client_switch(client, &opening, NULL);
    timer_set(&client->timer, client_patience(client));
}

void listener_tls_prepare(bool is_wanted, struct bytes identity)
{
    SSL_CTX_free(context);
    context = is_wanted ? tls_listener_context(identity.len ? NULL : attach_leaf) : NULL;
    if (context && identity.len && !identity_install(context, identity))
        log_fatal("the supervisor sent a certificate that cannot be used");
}

bool listener_tls_is_wanted(void)
{
    return context;
}
