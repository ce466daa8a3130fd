/* A borrowed view of bytes, which is also the bounds-checked cursor that all parsers use.
 * The functions that take a `struct bytes *` consume from its front. */
#pragma once

#include <string.h>

#include "base/core.h"

struct bytes {
    const char *ptr;
    size_t len;
};

#define BYTES(literal) ((struct bytes){"" literal, sizeof(literal) - 1})
#define NO_BYTES       BYTES("")
#define NOT_FOUND      SIZE_MAX

/* The arguments of "%.*s". */
#define BYTES_ARG(view) (int)(view).len, (view).ptr

static inline struct bytes bytes_at(const void *ptr, size_t len)
{
    return (struct bytes){ptr ? ptr : "", len};
}

static inline struct bytes bytes_of(const char *text)
{
    return bytes_at(text, text ? strlen(text) : 0);
}

static inline struct bytes bytes_first(struct bytes view, size_t count)
{
    return bytes_at(view.ptr, size_min(count, view.len));
}

static inline struct bytes bytes_from(struct bytes view, size_t offset)
{
    return offset && view.len ? bytes_at(view.ptr + size_min(offset, view.len),
                                         view.len - size_min(offset, view.len))
                              : view;
}

/* The byte at `offset`, or -1 past the end. */
static inline int bytes_peek(struct bytes view, size_t offset)
{
    return offset < view.len ? (unsigned char)view.ptr[offset] : -1;
}

/* Consumes `count` bytes, or as many as there are. */
static inline struct bytes bytes_take(struct bytes *in, size_t count)
{
    struct bytes taken = bytes_first(*in, count);
    *in = bytes_from(*in, count);
    return taken;
}

static inline struct bytes bytes_take_while(struct bytes *in, bool (*belongs)(int))
{
    size_t count = 0;
    while (count < in->len && belongs((unsigned char)in->ptr[count]))
        count++;
    return bytes_take(in, count);
}

static inline bool bytes_all(struct bytes view, bool (*belongs)(int))
{
    bytes_take_while(&view, belongs);
    return view.len == 0;
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static inline bool bytes_is(struct bytes view, const char *text)
{
    return bytes_equal(view, bytes_of(text));
}

static inline bool bytes_starts(struct bytes view, const char *prefix)
{
    return bytes_is(bytes_first(view, strlen(prefix)), prefix);
}

/* Consumes `prefix` if it is next. */
static inline bool bytes_skip(struct bytes *in, const char *prefix)
{
    if (!bytes_starts(*in, prefix))
        return false;
    bytes_take(in, strlen(prefix));
    return true;
}

/* ASCII classes, free of the locale. Each is false for -1. */
static inline bool is_digit(int c)
{
    return c >= '0' && c <= '9';
}

static inline int to_lower(int c)
{
    return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c;
}

static inline bool is_letter(int c)
{
    return to_lower(c) >= 'a' && to_lower(c) <= 'z';
}

static inline bool is_alnum(int c)
{
    return is_letter(c) || is_digit(c);
}

static inline bool is_hex(int c)
{
    return is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'f');
}

static inline bool is_blank(int c)
{
    return c == ' ' || c == '\t';
}

static inline bool is_space(int c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline bool is_visible(int c)
{
    return c > ' ' && c < 0x7f;
}

static inline bool is_one_of(int c, const char *set)
{
    /* Not strchr(): inlined, this becomes a few comparisons. */
    for (; *set; set++)
        if (c == (unsigned char)*set)
            return true;
    return false;
}

bool bytes_equal_nocase(struct bytes a, struct bytes b);
bool bytes_is_nocase(struct bytes view, const char *text);
bool bytes_skip_nocase(struct bytes *in, const char *prefix);
bool bytes_ends(struct bytes view, const char *suffix);
size_t bytes_find(struct bytes view, struct bytes needle);
bool bytes_has(struct bytes view, const char *needle);
struct bytes bytes_trim(struct bytes view);

/* Consumes through the next `separator` and returns what stood before it; without one, the rest. */
struct bytes bytes_cut(struct bytes *in, char separator);

/* Consumes up to, but not including, the first byte that is in `stops`. */
struct bytes bytes_take_until(struct bytes *in, const char *stops);

/* Consumes exactly `count` bytes, a big-endian number of `width` bytes, or a run of bytes behind
 * such a number. Each fails on short input. */
MUST_CHECK static inline bool bytes_read(struct bytes *in, size_t count, struct bytes *out)
{
    if (in->len < count)
        return false;
    *out = bytes_take(in, count);
    return true;
}

MUST_CHECK static inline bool bytes_read_number(struct bytes *in, size_t width, uint64_t *out)
{
    struct bytes digits;
    if (!bytes_read(in, width, &digits))
        return false;
    *out = 0;
    for (size_t i = 0; i < width; i++)
        *out = *out << 8 | (uint64_t)bytes_peek(digits, i);
    return true;
}

MUST_CHECK static inline bool bytes_read_counted(struct bytes *in, size_t width, struct bytes *out)
{
    uint64_t count;
    return bytes_read_number(in, width, &count) && count <= in->len &&
           bytes_read(in, (size_t)count, out);
}

/* The whole view as digits of `base` (10 or 16), worth at most `max`. */
MUST_CHECK bool bytes_to_number(struct bytes view, unsigned base, uint64_t max, uint64_t *out);

/* As a C string: in `out`, if it fits and holds no NUL, or newly allocated. */
MUST_CHECK bool bytes_to_string(struct bytes view, char *out, size_t size);
char *bytes_copy(struct bytes view);

/* Where that byte stands last, or NULL. */
const char *bytes_last_of(struct bytes text, char byte);
