#include "base/mask.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/list.h"

#define MOST_REMEMBERED (64 * KIB)

enum {
    PIECE = 12,
    SHORTEST_INSIDE_WORDS = 8, /* a shorter key is masked only where it stands alone */
    SHORTEST_MASKED = 4,
    LENGTH_WIDTH = 4,
};

struct owner {
    struct node node;
    char *name;
    struct buf keys; /* each behind its length, the oldest first */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list owners;

static struct owner *owner_named(const char *name)
{
    LIST_EACH (struct owner, owner, &owners, node)
        if (string_is(owner->name, name))
            return owner;
    struct owner *owner = NEW(struct owner);
    *owner = (struct owner){.name = string_copy(name), GUARDED_BUF};
    list_append(&owners, &owner->node);
    return owner;
}

static bool is_small_letter(int c)
{
    return c >= 'a' && c <= 'z';
}

void mask_remember(const char *name, const struct secret *secret)
{
    struct bytes key = secret_open(secret);
    if (key.len < PIECE && bytes_all(key, is_small_letter))
        return;

    pthread_mutex_lock(&lock);
    struct owner *owner = owner_named(name);
    AUTO_BUF before = buf_take(&owner->keys);
    for (struct bytes rest = buf_view(&before), old; bytes_read_counted(&rest, LENGTH_WIDTH, &old);)
        if (!bytes_equal(old, key) && old.len + rest.len + key.len <= MOST_REMEMBERED)
            buf_add_counted(&owner->keys, LENGTH_WIDTH, old);
    buf_add_counted(&owner->keys, LENGTH_WIDTH, key);
    pthread_mutex_unlock(&lock);
}

static bool stands_alone(struct bytes text, size_t at, size_t length)
{
    return (at == 0 || !is_alnum(bytes_peek(text, at - 1))) &&
           !is_alnum(bytes_peek(text, at + length));
}

/* Nothing is masked until all is marked, since pieces overlap. */
static void mark(struct bytes text, struct bytes key, bool *is_secret)
{
    size_t piece = size_min(PIECE, key.len);
    for (size_t at = 0; piece >= SHORTEST_MASKED && at + piece <= text.len; at++)
        if (bytes_find(key, bytes_at(text.ptr + at, piece)) != NOT_FOUND &&
            (piece >= SHORTEST_INSIDE_WORDS || stands_alone(text, at, piece)))
            memset(is_secret + at, true, piece);
}

static void cover(char *text, size_t length, const bool *is_secret)
{
    for (size_t i = 0; i < length; i++)
        if (is_secret[i])
            text[i] = '*';
}

void mask_key(char *text, size_t length, struct bytes key)
{
    bool *is_secret = allocate(length);
    mark(bytes_at(text, length), key, is_secret);
    cover(text, length, is_secret);
    free(is_secret);
}

/* A daemon may remember megabytes of keys, so most are ruled out quickly. Any piece of a key
 * includes one of the key's samples: the eight bytes at each multiple of SAMPLE_STEP. A filter has
 * a bit set for the eight bytes at each offset of the text. */
enum { SAMPLE = sizeof(uint64_t), SAMPLE_STEP = PIECE - SAMPLE + 1, FILTER_WIDTH = 18 };

static size_t filter_bit(struct bytes text, size_t at)
{
    uint64_t sample;
    memcpy(&sample, text.ptr + at, SAMPLE);
    return (size_t)(sample * 0x9e3779b97f4a7c15 >> (64 - FILTER_WIDTH));
}

static void mark_by_filter(struct bytes text, const unsigned char *filter, struct bytes key,
                           bool *is_secret)
{
    if (key.len <= PIECE) {
        mark(text, key, is_secret);
        return;
    }
    for (size_t at = 0; at + SAMPLE <= key.len; at += SAMPLE_STEP) {
        size_t bit = filter_bit(key, at), start = at - size_min(at, PIECE - SAMPLE);
        if (filter[bit / 8] & 1 << bit % 8)
            mark(text, bytes_first(bytes_from(key, start), 2 * (size_t)PIECE), is_secret);
    }
}

void mask_keys(char *text, size_t length)
{
    unsigned char filter[(1 << FILTER_WIDTH) / 8] = {0};
    for (size_t at = 0; at + SAMPLE <= length; at++) {
        size_t bit = filter_bit(bytes_at(text, length), at);
        filter[bit / 8] |= (unsigned char)(1 << bit % 8);
    }

    bool *is_secret = allocate(length);
    pthread_mutex_lock(&lock);
    LIST_EACH (struct owner, owner, &owners, node)
        for (struct bytes rest = buf_view(&owner->keys), key;
             bytes_read_counted(&rest, LENGTH_WIDTH, &key);)
            mark_by_filter(bytes_at(text, length), filter, key, is_secret);
    pthread_mutex_unlock(&lock);
    cover(text, length, is_secret);
    free(is_secret);
}

void (*mask_by_daemon)(struct buf *text);
