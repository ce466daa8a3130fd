#include "base/bytes.h"

bool bytes_equal_nocase(struct bytes a, struct bytes b)
{
    if (a.len != b.len)
        return false;
    for (size_t i = 0; i < a.len; i++)
        if (to_lower(bytes_peek(a, i)) != to_lower(bytes_peek(b, i)))
            return false;
    return true;
}

bool bytes_is_nocase(struct bytes view, const char *text)
{
    return bytes_equal_nocase(view, bytes_of(text));
}

bool bytes_skip_nocase(struct bytes *in, const char *prefix)
{
    if (!bytes_is_nocase(bytes_first(*in, strlen(prefix)), prefix))
        return false;
    bytes_take(in, strlen(prefix));
    return true;
}

bool bytes_ends(struct bytes view, const char *suffix)
{
    size_t length = strlen(suffix);
    return view.len >= length && bytes_is(bytes_from(view, view.len - length), suffix);
}

size_t bytes_find(struct bytes view, struct bytes needle)
{
    enum { SHORT = 256 }; /* memmem() first builds a table, which costs more than such a search */
    if (view.len == 0 || view.len < needle.len)
        return NOT_FOUND;
    if (needle.len == 0 || (needle.len > 1 && view.len > SHORT)) {
        const char *found = memmem(view.ptr, view.len, needle.ptr, needle.len);
        return found ? (size_t)(found - view.ptr) : NOT_FOUND;
    }

    const char *end = view.ptr + (view.len - needle.len) + 1;
    for (const char *at = view.ptr; (at = memchr(at, *needle.ptr, (size_t)(end - at))); at++)
        if (needle.len == 1 || memcmp(at, needle.ptr, needle.len) == 0)
            return (size_t)(at - view.ptr);
    return NOT_FOUND;
}

bool bytes_has(struct bytes view, const char *needle)
{
    return bytes_find(view, bytes_of(needle)) != NOT_FOUND;
}

struct bytes bytes_trim(struct bytes view)
{
    bytes_take_while(&view, is_space);
    while (view.len && is_space(bytes_peek(view, view.len - 1)))
        view.len--;
    return view;
}

struct bytes bytes_cut(struct bytes *in, char separator)
{
    struct bytes before = bytes_take(in, bytes_find(*in, bytes_at(&separator, 1)));
    bytes_take(in, 1);
    return before;
}

struct bytes bytes_take_until(struct bytes *in, const char *stops)
{
    size_t count = 0;
    while (count < in->len && !is_one_of(bytes_peek(*in, count), stops))
        count++;
    return bytes_take(in, count);
}

bool bytes_to_number(struct bytes view, unsigned base, uint64_t max, uint64_t *out)
{
    if (view.len == 0 || !bytes_all(view, base == 16 ? is_hex : is_digit))
        return false;

    uint64_t value = 0;
    for (size_t i = 0; i < view.len; i++) {
        int c = to_lower(bytes_peek(view, i));
        uint64_t digit = (uint64_t)(is_digit(c) ? c - '0' : c - 'a' + 10);
        if (digit > max || value > (max - digit) / base)
            return false;
        value = value * base + digit;
    }
    *out = value;
    return true;
}

bool bytes_to_string(struct bytes view, char *out, size_t size)
{
    if (view.len >= size || bytes_find(view, BYTES("\0")) != NOT_FOUND)
        return false;
    if (view.len)
        memcpy(out, view.ptr, view.len);
    out[view.len] = '\0';
    return true;
}

char *bytes_copy(struct bytes view)
{
    char *copy = allocate(view.len + 1);
    return view.len ? memcpy(copy, view.ptr, view.len) : copy;
}

const char *bytes_last_of(struct bytes text, char byte)
{
    while (text.len--)
        if (text.ptr[text.len] == byte)
            return text.ptr + text.len;
    return NULL;
}
