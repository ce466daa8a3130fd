#include "base/secret.h"

#include <sodium.h>
#include <stdalign.h>
#include <stdlib.h>

#include "base/platform.h"

struct secret {
    size_t len;
    char data[];
};

struct secret *secret_new(struct bytes value)
{
    /* sodium_malloc() ends a block at a guard page, so only a rounded size is aligned. */
    size_t unit = alignof(struct secret);
    size_t size = (sizeof(struct secret) + value.len + unit) / unit * unit;
    struct secret *secret = must(sodium_malloc(size));

    secret->len = value.len;
    memcpy(secret->data, value.ptr, value.len);
    secret->data[value.len] = '\0';
    sodium_mprotect_readonly(secret);
    return secret;
}

struct secret *secret_copy(const struct secret *secret)
{
    return secret ? secret_new(secret_open(secret)) : NULL;
}

void secret_free(struct secret *secret)
{
    sodium_free(secret);
}

void secret_release(struct secret **secret)
{
    secret_free(*secret);
    *secret = NULL;
}

struct bytes secret_open(const struct secret *secret)
{
    return bytes_at(secret->data, secret->len);
}

size_t secret_length(const struct secret *secret)
{
    return secret->len;
}

void secret_encode(const struct secret *secret, void (*encode)(struct bytes data, struct buf *out),
                   struct buf *out)
{
    if (out->care == BUF_PLAIN)
        abort();
    encode(secret_open(secret), out);
}

static void copy(struct bytes data, struct buf *out)
{
    buf_add(out, data);
}

void secret_write(const struct secret *secret, struct buf *out)
{
    secret_encode(secret, copy, out);
}

size_t secret_find_in(const struct secret *secret, struct bytes text)
{
    return bytes_find(text, secret_open(secret));
}

bool secret_matches(const struct secret *secret, struct bytes guess)
{
    return equal_in_constant_time(secret_open(secret), guess);
}

bool secret_equal(const struct secret *a, const struct secret *b)
{
    return a && b ? secret_matches(a, secret_open(b)) : a == b;
}

bool equal_in_constant_time(struct bytes a, struct bytes b)
{
    return a.len == b.len && sodium_memcmp(a.ptr, b.ptr, a.len) == 0;
}

void free_wiped(void *memory)
{
    if (memory)
        sodium_memzero(memory, platform_allocated_size(memory));
    free(memory);
}
