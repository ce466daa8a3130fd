#include "proxy/net/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "base/log.h"
#include "ca/roots.h"

enum { RESUMED_SECONDS = 3600 };

/* Where a connection has the time until which its server counts as verified. */
static int verified_until;

/* Some systems' openssl.cnf puts P-384 first, which makes a handshake several times dearer, so the
 * groups are named here. A client sends a key share for each group with a star, and `?` skips a
 * group that is missing. OpenSSL before 3.5 has no post-quantum group, and rejects that syntax. */
static bool choose_groups(SSL_CTX *context)
{
    if (SSL_CTX_set1_groups_list(context, "?*X25519MLKEM768:*X25519:P-256:P-384:P-521:"
                                          "?SecP256r1MLKEM768:?SecP384r1MLKEM1024"))
        return true;
    ERR_clear_error();
    return SSL_CTX_set1_groups_list(context, "X25519:P-256:P-384:P-521");
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = must(SSL_CTX_new(method));
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);

    if (!SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) || !choose_groups(context))
        log_fatal("this OpenSSL lacks TLS 1.2 or the usual curves");
    return context;
}

static int choose_protocol(UNUSED SSL *ssl, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offer, unsigned offer_length, UNUSED void *unused)
{
    int result = SSL_TLSEXT_ERR_NOACK;
    for (struct bytes rest = bytes_at(offer, offer_length), name;
         bytes_read_counted(&rest, 1, &name);)
        if (bytes_is(name, "h2") || (bytes_is(name, "http/1.1") && result != SSL_TLSEXT_ERR_OK)) {
            *chosen = (const unsigned char *)name.ptr;
            *length = (unsigned char)name.len;
            result = SSL_TLSEXT_ERR_OK;
        }
    return result;
}

SSL_CTX *tls_listener_context(tls_certificate_fn *attach_certificate)
{
    SSL_CTX *context = new_context(TLS_server_method());
    SSL_CTX_set_cert_cb(context, attach_certificate, NULL);

    SSL_CTX_set_num_tickets(context, 0); /* the stream sends one later */
    SSL_CTX_set_max_early_data(context, 0);
    return context;
}

SSL_CTX *tls_server_context(tls_certificate_fn *attach_certificate)
{
    SSL_CTX *context = tls_listener_context(attach_certificate);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    return context;
}

SSL *tls_accept(SSL_CTX *context, void *owner)
{
    SSL *ssl = must(SSL_new(context));
    SSL_set_app_data(ssl, owner);
    SSL_set_accept_state(ssl);
    return ssl;
}

static void set_verified_until(SSL *ssl, time_t until)
{
    SSL_set_ex_data(ssl, verified_until,
                    (void *)(intptr_t)until); // NOLINT(performance-no-int-to-ptr)
}

/* Copies are kept and offered, since OpenSSL spoils a session whose connection is cut. */
static int keep_ticket(SSL *ssl, SSL_SESSION *session)
{
    struct tls_resumption *resumption = SSL_get_app_data(ssl);
    if (resumption) {
        SSL_SESSION_free(resumption->session);
        *resumption = (struct tls_resumption){SSL_SESSION_dup(session),
                                              (intptr_t)SSL_get_ex_data(ssl, verified_until)};
    }
    return 0;
}

void tls_resumption_offer(const struct tls_resumption *resumption, SSL *ssl)
{
    if (!resumption->session || time(NULL) >= resumption->expires)
        return;
    SSL_SESSION *copy = SSL_SESSION_dup(resumption->session);
    SSL_set_session(ssl, copy);
    SSL_SESSION_free(copy);
    set_verified_until(ssl, resumption->expires);
}

void tls_resumption_follow(struct tls_resumption *resumption, SSL *ssl)
{
    if (!ssl)
        return;
    SSL_set_app_data(ssl, resumption);
    if (SSL_session_reused(ssl))
        return;
    time_t until = time(NULL) + RESUMED_SECONDS;
    const STACK_OF(X509) *chain = SSL_get0_verified_chain(ssl);
    for (int i = 0; i < sk_X509_num(chain); i++)
        if (X509_cmp_time(X509_get0_notAfter(sk_X509_value(chain, i)), &until) <= 0)
            until = 0;
    set_verified_until(ssl, until);
}

void tls_resumption_free(struct tls_resumption *resumption)
{
    SSL_SESSION_free(resumption->session);
    resumption->session = NULL;
}

SSL_CTX *tls_client_context(struct bytes roots)
{
    SSL_CTX *context = new_context(TLS_client_method());
    SSL_CTX_set_cert_store(context, roots_open_store(roots));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, keep_ticket);
    while (!verified_until) /* the first index is that of the application's data */
        verified_until = SSL_get_ex_new_index(0, NULL, NULL, NULL, NULL);

    /* Whatever the user put in `ca_file` is an anchor, an intermediate too. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    return context;
}

SSL *tls_connect(SSL_CTX *context, const struct host *host, bool offers_h2)
{
    struct bytes protocols = offers_h2 ? BYTES("\2h2\10http/1.1") : BYTES("\10http/1.1");
    SSL *ssl = must(SSL_new(context));
    X509_VERIFY_PARAM *checks = SSL_get0_param(ssl);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
                                                X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);

    struct address address;
    bool named = host_as_address(host, &address)
                     ? X509_VERIFY_PARAM_set1_ip_asc(checks, host->name)
                     : X509_VERIFY_PARAM_set1_host(checks, host->name, 0) &&
                           SSL_set_tlsext_host_name(ssl, host->name);
    if (!named || SSL_set_alpn_protos(ssl, (const unsigned char *)protocols.ptr,
                                      (unsigned)protocols.len) != 0)
        must(NULL);
    SSL_set_connect_state(ssl);
    return ssl;
}

const char *tls_certificate_problem(const SSL *ssl)
{
    long result = SSL_get_verify_result(ssl);
    return result == X509_V_OK ? NULL : X509_verify_cert_error_string(result);
}

bool tls_chose_h2(const SSL *ssl)
{
    const unsigned char *name = NULL;
    unsigned length = 0;
    if (ssl)
        SSL_get0_alpn_selected(ssl, &name, &length);
    return bytes_is(bytes_at(name, length), "h2");
}
