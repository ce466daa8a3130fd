#include "base/buf.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/wipe.h"

enum { SMALLEST = 256 };

static _Thread_local size_t total;

size_t buf_total(void)
{
    return total;
}

void buf_free(struct buf *buf)
{
    if (buf->data && buf->care == BUF_GUARDED) {
        sodium_free(buf->data);
        wipe_stack_and_registers(); /* for commands and threads, which have no loop to do it */
    } else if (buf->data) {
        if (buf->care == BUF_WIPED)
            sodium_memzero(buf->data, buf->capacity);
        total -= buf->capacity;
        free(buf->data);
    }
    *buf = (struct buf){.care = buf->care};
}

/* Never realloc(), which would leave a copy behind unwiped. */
void buf_grow(struct buf *buf, size_t count)
{
    struct bytes kept = buf_view(buf);
    struct buf grown = {.end = kept.len, .care = buf->care};

    if (count > SIZE_MAX / 4 - kept.len)
        must(NULL);
    grown.capacity = size_max(size_max(kept.len + count, 2 * kept.len), SMALLEST);
    if (buf->care == BUF_GUARDED) {
        grown.data = must(sodium_malloc(grown.capacity));
    } else {
        grown.data = must(malloc(grown.capacity));
        total += grown.capacity;
    }
    memcpy(grown.data, kept.ptr, kept.len);
    buf_free(buf);
    *buf = grown;
}

void buf_add_digits(struct buf *buf, unsigned base, uint64_t value)
{
    char digits[20];
    size_t first = sizeof digits;
    do
        digits[--first] = "0123456789abcdef"[value % base];
    while (value /= base);
    buf_add(buf, bytes_from(bytes_at(digits, sizeof digits), first));
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length <= 0)
        return;

    vsnprintf(buf_reserve(buf, (size_t)length + 1), (size_t)length + 1, format, args);
    buf_commit(buf, (size_t)length);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}

const char *buf_string(struct buf *buf)
{
    *buf_reserve(buf, 1) = '\0';
    return buf->data + buf->start;
}

void buf_consume(struct buf *buf, size_t count)
{
    buf->start += size_min(count, buf_len(buf));
    if (buf->start == buf->end)
        buf_free(buf);
}

void buf_clear(struct buf *buf)
{
    if (buf->care != BUF_PLAIN && buf->data)
        sodium_memzero(buf->data, buf->end);
    buf->start = buf->end = 0;
}

struct buf buf_take(struct buf *buf)
{
    struct buf taken = *buf;
    *buf = (struct buf){.care = buf->care};
    return taken;
}
