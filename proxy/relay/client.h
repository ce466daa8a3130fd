/* A connection from a client. It starts with no protocol, and is handed from one to the next: a
 * proxy handshake, then perhaps TLS, then HTTP. */
#pragma once

#include "proxy/net/loop.h"
#include "proxy/net/stream.h"
#include "proxy/policy/destination.h"
#include "proxy/relay/cache.h"
#include "proxy/relay/side.h"

bool clients_have_room(void);

/* Each takes the socket. */
void client_accept_proxied(int fd, bool needs_password);
void client_accept_remote(int fd); /* at an address that is not on loopback */
void client_accept_direct(int fd, const struct address *transparent_listener);

/* Whether remote clients have to speak TLS, and as whom we answer: `identity`, or else our CA's
 * leaf. */
void listener_tls_prepare(bool is_wanted, struct bytes identity);
bool listener_tls_is_wanted(void);

void clients_drain(void);
void clients_close(void);

/* The rest is for the protocols. */

struct client_protocol {
    struct stream_events stream;   /* their owner is the client */
    callback *timed_out;           /* optional; by default the client is closed */
    callback *drain;               /* optional: finish what is under way, then close */
    void (*detach)(void *session); /* optional: end its exchanges and free it later */
};

struct client {
    struct node node;
    struct stream *stream;
    struct timer timer;
    struct connection_info connection_info;
    const struct client_protocol *protocol;
    void *session;
    struct client *twin; /* an outer TLS layer and the client inside it, while both live */

    bool at_proxy; /* it may still ask for a tunnel */
    bool needs_password;
    bool is_surplus; /* beyond the limit, and here only to be told so */
    bool has_asked;  /* a request of its own is in the audit log, or will be */

    struct cache_wait leaf_wait;
    X509 *leaf;
    bool leaf_failed;
};

void client_switch(struct client *client, const struct client_protocol *protocol, void *session);

/* Tells a client, in its proxy protocol, whether it has its tunnel. True if a refusal's body may
 * follow. */
typedef bool tunnel_answer(const struct head *response, struct buf *out);

/* What follows is for `target`. `answer` is NULL for a client that asked nothing. */
void client_enter_tunnel(struct client *client, const struct host *target, tunnel_answer *answer);

/* Whether the password will do. One that is a token of this listener names the client from now on.
 * Where one is needed, it has to be a minted one.
 */
bool client_authenticate(struct client *client, struct bytes password);

/* Refuses what no request of this client could get past. */
MUST_CHECK bool client_admit(struct client *client, const struct head *request,
                             struct refusal *refusal);

/* Prefers to tell a client that sent nonsense that its host is not allowed, if so. */
void client_explain_flaw(const struct client *client, struct flaw flaw, struct refusal *refusal);

/* Closes once the output is written, and reads on meanwhile, lest a reset destroy that output. */
void client_linger(struct client *client, enum stream_end how);

/* The time that a client has for a handshake or a head. */
millis client_patience(const struct client *client);

void client_close(struct client *client);
void client_reset(struct client *client);

/* For a protocol whose client has nothing more to say, or that has no use for a half-close. */
void client_on_ended(void *owner, enum stream_end how);

/* Picks the next protocol by its first bytes. */
void client_await_opening(struct client *client);

void client_start_tls(struct client *client);
void client_start_listener_tls(struct client *client);
void client_accept_inner(int fd, struct client *outer); /* takes the socket */
void client_start_socks(struct client *client);
void client_start_h1(struct client *client);
void client_start_h2(struct client *client);
void client_start_tunnel(struct client *client, tunnel_answer *answer);
void client_start_websocket(struct client *client, struct side *handshake);

/* For a tls_certificate_fn. `unnamed` is the name for a client that has sent none. */
int client_attach_leaf(struct client *client, const char *unnamed);
void client_tls_end(void);
