#include "base/core.h"

#include <openssl/crypto.h>
#include <signal.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/platform.h"
#include "base/secret.h"
#include "base/wipe.h"

static _Noreturn void give_up(const char *reason)
{
    fprintf(stderr, "hermes-egress: %s\n", reason);
    _exit(1);
}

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
        give_up("libsodium cannot start: the system has no source of random numbers");
    signal(SIGPIPE, SIG_IGN);
    platform_forbid_dumps();
}

void *must(void *pointer)
{
    if (!pointer)
        give_up("out of memory");
    return pointer;
}

void *allocate(size_t size)
{
    return must(calloc(1, size_max(size, 1)));
}

void *reallocate(void *pointer, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        give_up("out of memory");
    return must(realloc(pointer, size_max(total, 1)));
}

char *string_copy(const char *text)
{
    return text ? must(strdup(text)) : NULL;
}

void string_assign(char **string, const char *text)
{
    char *copy = string_copy(text);
    free(*string);
    *string = copy;
}

char *string_format(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return must(length < 0 ? NULL : text);
}

bool string_is(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

void release_string(char **text)
{
    free(*text);
    *text = NULL;
}

void release_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
