#include "proxy/relay/leaves.h"

#include "base/log.h"
#include "ca/authority.h"
#include "ca/openssl.h"
#include "proxy/relay/relay.h"

/* A small part of a leaf's life, so that a client whose clock is fast still accepts it. */
#define KEPT_FOR (LEAF_LIFETIME / 7)

static void ask(UNUSED struct cache *asker, const char *name)
{
    relay.hooks->want_leaf(name);
}

static void discard(void *leaf)
{
    X509_free(leaf);
}

static struct cache cache = {.capacity = 256, .most_open = 1, .ask = ask, .discard = discard};
static EVP_PKEY *key;

void leaves_begin(struct bytes leaf_key)
{
    const unsigned char *next = (const unsigned char *)leaf_key.ptr;
    cache_forget(&cache);
    EVP_PKEY_free(key);
    key = d2i_PrivateKey(EVP_PKEY_EC, NULL, &next, (long)leaf_key.len);
    if (!key)
        log_fatal("the leaves' key does not parse");
}

void leaves_fill(struct bytes name, struct bytes leaf)
{
    cache_fill(&cache, name, leaf.len ? certificate_from_der(leaf) : NULL, KEPT_FOR);
}

X509 *leaves_get(const char *name, bool urgent, struct cache_wait *wait)
{
    return cache_get(&cache, name, urgent, wait);
}

void leaves_cancel(struct cache_wait *wait)
{
    cache_cancel(&cache, wait);
}

bool leaves_attach(SSL *ssl, X509 *leaf)
{
    return SSL_use_certificate(ssl, leaf) && SSL_use_PrivateKey(ssl, key);
}

void leaves_end(void)
{
    cache_empty(&cache);
    EVP_PKEY_free(key);
}
