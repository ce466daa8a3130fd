/* A growing queue of bytes that it owns. A zeroed one is empty and holds no memory. */
#pragma once

#include <stdarg.h>

#include "base/bytes.h"

enum buf_care {
    BUF_PLAIN,
    BUF_WIPED,   /* a key passes through: wiped before its memory is released */
    BUF_GUARDED, /* a key stays here: locked, fenced, and left out of core dumps */
};

struct buf {
    char *data;
    size_t start, end, capacity;
    enum buf_care care;
};

#define AUTO_BUF    CLEANUP(buf_free) struct buf
#define GUARDED_BUF ((struct buf){.care = BUF_GUARDED})

static inline size_t buf_len(const struct buf *buf)
{
    return buf->end - buf->start;
}

/* Valid until the buffer next changes. */
static inline struct bytes buf_view(const struct buf *buf)
{
    return buf->data ? bytes_at(buf->data + buf->start, buf_len(buf)) : NO_BYTES;
}

void buf_grow(struct buf *buf, size_t count); /* for buf_reserve() */

/* Makes room for `count` more bytes, of which buf_commit() then keeps those that were written. */
static inline char *buf_reserve(struct buf *buf, size_t count)
{
    if (!buf->data || buf->capacity - buf->end < count)
        buf_grow(buf, count);
    return buf->data + buf->end;
}

static inline void buf_commit(struct buf *buf, size_t count)
{
    buf->end += count;
}

static inline void buf_add(struct buf *buf, struct bytes data)
{
    if (data.len == 0)
        return;
    memcpy(buf_reserve(buf, data.len), data.ptr, data.len);
    buf_commit(buf, data.len);
}

static inline void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, bytes_of(text));
}

static inline void buf_add_byte(struct buf *buf, int byte)
{
    *buf_reserve(buf, 1) = (char)byte;
    buf_commit(buf, 1);
}

/* Big-endian. */
static inline void buf_add_number(struct buf *buf, size_t width, uint64_t value)
{
    char *out = buf_reserve(buf, width);
    for (size_t i = width; i > 0; i--, value >>= 8)
        out[i - 1] = (char)(value & 0xff);
    buf_commit(buf, width);
}

static inline void buf_add_counted(struct buf *buf, size_t width, struct bytes data)
{
    buf_add_number(buf, width, data.len);
    buf_add(buf, data);
}

void buf_add_digits(struct buf *buf, unsigned base, uint64_t value);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list args) PRINTF(2, 0);

/* The contents as a C string, which the buffer still owns. */
const char *buf_string(struct buf *buf);

/* Drops bytes from the front. A buffer that this empties gives its memory back. */
void buf_consume(struct buf *buf, size_t count);

/* Keeps the first `length` bytes, of which it has at least that many. */
static inline void buf_truncate(struct buf *buf, size_t length)
{
    buf->end = buf->start + length;
}

void buf_clear(struct buf *buf); /* empties it but keeps the memory */
void buf_free(struct buf *buf);

/* Moves the contents out, leaving `buf` empty. */
struct buf buf_take(struct buf *buf);

/* The memory in all of this thread's unguarded buffers, which `limits.memory` bounds. */
size_t buf_total(void);
