/* This is apart from core.c so that the bridge, which does not call it, links without OpenSSL. */
#include <openssl/crypto.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/platform.h"
#include "base/secret.h"
#include "base/wipe.h"

static void *take_for_openssl(size_t size, UNUSED const char *file, UNUSED int line)
{
    return size ? must(malloc(size)) : NULL;
}

/* Its record buffers have held plaintext, in which an upstream may have echoed a key. Wiping them
 * here costs a fraction of what SSL_OP_CLEANSE_PLAINTEXT does. */
static void free_for_openssl(void *memory, UNUSED const char *file, UNUSED int line)
{
    free_wiped(memory);
}

static void *move_for_openssl(void *memory, size_t size, UNUSED const char *file, UNUSED int line)
{
    if (size)
        return must(realloc_wiped(memory, size));
    free_wiped(memory);
    return NULL;
}

void core_init(void)
{
    /* OpenSSL does not recover from every failed allocation, so it is shown none. */
    CRYPTO_set_mem_functions(take_for_openssl, move_for_openssl, free_for_openssl);

    /* A thread may still be inside OpenSSL when we exit. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    if (sodium_init() < 0)
        log_fatal("libsodium cannot start: the system has no source of random numbers");
    signal(SIGPIPE, SIG_IGN);
    platform_forbid_dumps();
}
