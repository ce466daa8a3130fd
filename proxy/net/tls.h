/* TLS settings, toward clients and toward upstreams. */
#pragma once

#include <openssl/ssl.h>

#include "base/host.h"

/* Gives the connection its certificate and returns 1, or returns -1 to wait and 0 to fail. */
typedef int tls_certificate_fn(SSL *ssl, void *unused);

SSL_CTX *tls_server_context(tls_certificate_fn *attach_certificate);
SSL_CTX *tls_listener_context(tls_certificate_fn *attach_certificate); /* no HTTP/2: for CONNECT */
SSL *tls_accept(SSL_CTX *context, void *owner); /* SSL_get_app_data() yields `owner` */

/* `roots` is an index from roots_load(). */
SSL_CTX *tls_client_context(struct bytes roots);
SSL *tls_connect(SSL_CTX *context, const struct host *host, bool offers_h2);

/* Whether ALPN settled on HTTP/2. Takes NULL. */
bool tls_chose_h2(const SSL *ssl);

/* Why the peer's certificate was rejected, or NULL if it was not. */
const char *tls_certificate_problem(const SSL *ssl);

/* The latest TLS 1.3 ticket of one server. Resuming saves reading and verifying its certificate,
 * which is done again after an hour, or each time if it would expire by then. It starts zeroed. */
struct tls_resumption {
    SSL_SESSION *session;
    time_t expires;
};

void tls_resumption_offer(const struct tls_resumption *resumption, SSL *ssl);

/* Keeps the tickets of a connection whose handshake is over, and which it outlives. Takes NULL. */
void tls_resumption_follow(struct tls_resumption *resumption, SSL *ssl);
void tls_resumption_free(struct tls_resumption *resumption);
