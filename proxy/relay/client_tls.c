/* A client's TLS handshake, which waits for the supervisor when we have no leaf for its name. */
#include "proxy/net/tls.h"
#include "proxy/policy/addresses.h"
#include "proxy/relay/client.h"
#include "proxy/relay/leaves.h"
#include "proxy/relay/pool.h"
#include "proxy/relay/relay.h"

static SSL_CTX *context;

static bool read_server_name(struct client *client)
{
    const char *name = SSL_get_servername(stream_tls(client->stream), TLSEXT_NAMETYPE_host_name);
    return !name || host_parse_name(bytes_of(name), &client->connection_info.sni);
}

static void on_leaf(void *owner, void *leaf)
{
    struct client *client = owner;
    client->leaf_failed = !leaf || !X509_up_ref(leaf);
    client->leaf = client->leaf_failed ? NULL : leaf;
    stream_retry(client->stream);
}

/* Every name gets its leaf, a denied one too: only inside TLS can a refusal be read. */
int client_attach_leaf(struct client *client, const char *unnamed)
{
    if (client->leaf_failed || !read_server_name(client))
        return 0;
    if (client->leaf_wait.node.list)
        return -1;

    const struct connection_info *connection_info = &client->connection_info;
    struct host host = *connection_info->sni.name ? connection_info->sni : connection_info->tunnel;
    host.port = connection_info->tunnel.port;

    X509 *leaf = client->leaf;
    client->leaf_wait = (struct cache_wait){.answered = on_leaf, .owner = client};
    if (!leaf)
        leaf = leaves_get(*host.name ? host.name : unnamed, policy_host_rules(relay.policy, &host),
                          &client->leaf_wait);
    return leaf ? leaves_attach(stream_tls(client->stream), leaf) : -1;
}

static void expect_request(const struct client *client)
{
    struct destination to = {client->connection_info.tunnel, .secure = true, UPSTREAM_HTTP};
    const char *sni = client->connection_info.sni.name;
    if (!*to.host.name)
        memcpy(to.host.name, sni, sizeof to.host.name);
    else if (*sni && !string_is(sni, to.host.name))
        return;
    to.via_parent = addresses_via_parent(relay.policy->config, &to.host);
    pool_expect(&to);
}

static int attach_leaf(SSL *ssl, UNUSED void *unused)
{
    int result = client_attach_leaf(SSL_get_app_data(ssl), "hermes-egress.invalid");
    if (result == 1)
        expect_request(SSL_get_app_data(ssl));
    return result;
}

/* A resumed session skips the certificate, so the name is read here in any case. */
static void on_secured(void *owner)
{
    struct client *client = owner;
    client->connection_info.secure = true;
    if (!read_server_name(client))
        client_close(client);
    else if (tls_chose_h2(stream_tls(client->stream)))
        client_start_h2(client);
    else
        client_start_h1(client);
}

static size_t on_data(UNUSED void *owner, UNUSED struct bytes data)
{
    return 0;
}

void client_start_tls(struct client *client)
{
    static const struct client_protocol handshake = {
        .stream = {on_data, client_on_ended, .secured = on_secured}};
    if (!context)
        context = tls_server_context(attach_leaf);

    client_switch(client, &handshake, NULL);
    stream_start_tls(client->stream, tls_accept(context, client));
}

void client_tls_end(void)
{
    SSL_CTX_free(context);
    context = NULL;
}
