#include "proxy/policy/scrub.h"

#include <stdlib.h>

#include "base/encoding.h"
#include "base/search.h"

enum { UNMARKED_PUBLIC_LENGTH = 4, FEW_PATTERNS = 32, PAIRS = 4096 };

/* A key gets the narrowest of a few broad alphabets. Its own set of bytes would give it away. */
static bool is_word_byte(int c)
{
    return is_alnum(c) || c == '-' || c == '_';
}

static bool is_encoded_byte(int c)
{
    return is_word_byte(c) || is_one_of(c, ".~+/=:%");
}

/* A private key's lines, as they are or inside JSON. */
static bool is_wrapped_byte(int c)
{
    return is_encoded_byte(c) || is_one_of(c, "\\\r\n");
}

static bool is_printable(int c)
{
    return is_visible(c) || c == ' ';
}

/* A number below PAIRS for the first two bytes, which in a pattern are public. */
static uint16_t pair_at(struct bytes text)
{
    return (uint16_t)((bytes_peek(text, 0) * 67 + bytes_peek(text, 1)) & (PAIRS - 1));
}

static void append(struct secret_patterns *patterns, struct secret_pattern pattern)
{
    patterns->items = reallocate(patterns->items, patterns->count + 1, sizeof pattern);
    pattern.opening = pair_at(secret_open(pattern.text));
    patterns->items[patterns->count++] = pattern;
    if (patterns->count == 1 || pattern.length < patterns->shortest)
        patterns->shortest = pattern.length;
}

static void add_spelling(struct secret_patterns *patterns, struct bytes text, size_t public_length)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (secret_matches(patterns->items[i].text, text))
            return;
    append(patterns, (struct secret_pattern){.text = secret_new(text),
                                             public_length,
                                             text.len,
                                             bytes_all(text, is_word_byte)      ? is_word_byte
                                             : bytes_all(text, is_encoded_byte) ? is_encoded_byte
                                             : bytes_all(text, is_wrapped_byte) ? is_wrapped_byte
                                                                                : is_printable});
}

static void add_percent_encoded(struct secret_patterns *patterns, struct bytes key,
                                size_t public_length, const char *keep)
{
    AUTO_BUF text = GUARDED_BUF;
    percent_encode(bytes_take(&key, public_length), keep, &text);
    size_t encoded_public_length = buf_len(&text);
    percent_encode(key, keep, &text);
    add_spelling(patterns, buf_view(&text), encoded_public_length);
}

static void add_json_escaped(struct secret_patterns *patterns, struct bytes key,
                             size_t public_length)
{
    AUTO_BUF text = GUARDED_BUF;
    json_escape(bytes_take(&key, public_length), &text);
    size_t escaped_public_length = buf_len(&text);
    json_escape(key, &text);
    add_spelling(patterns, buf_view(&text), escaped_public_length);
}

/* Base64 spells a key in one of three ways, by how many bytes come before it. The characters that
 * depend on the key alone are the same beside any user name, and in any later response. */
static void add_base64(struct secret_patterns *patterns, struct bytes key, size_t public_length,
                       size_t shift)
{
    AUTO_BUF shifted = GUARDED_BUF;
    AUTO_BUF text = GUARDED_BUF;
    buf_add_number(&shifted, shift, 0);
    buf_add(&shifted, key);
    base64_encode(buf_view(&shifted), &text);

    size_t bits = 8 * buf_len(&shifted), first = (8 * shift + 5) / 6;
    struct bytes core = bytes_from(bytes_first(buf_view(&text), bits / 6), first);
    append(patterns, (struct secret_pattern){.text = secret_new(core),
                                             8 * (shift + public_length) / 6 - first,
                                             core.len + (bits % 6 != 0),
                                             is_encoded_byte});
}

void patterns_add_key(struct secret_patterns *patterns, struct bytes key, size_t public_length)
{
    if (key.len < SHORTEST_SOUGHT_KEY)
        return;
    if (public_length < 2 || public_length + UNMARKED_PUBLIC_LENGTH > key.len)
        public_length = UNMARKED_PUBLIC_LENGTH;

    add_spelling(patterns, key, public_length);
    add_percent_encoded(patterns, key, public_length, "");
    add_percent_encoded(patterns, key, public_length, ":");
    add_percent_encoded(patterns, key, public_length, "/");
    add_json_escaped(patterns, key, public_length);
    for (size_t shift = 0; shift < 3; shift++)
        add_base64(patterns, key, public_length, shift);
}

void patterns_add_hex_dump(struct secret_patterns *patterns, struct bytes key)
{
    AUTO_BUF text = GUARDED_BUF;
    if (key.len < SHORTEST_SOUGHT_KEY)
        return;
    while (key.len) {
        hex_encode(bytes_take(&key, 1), &text);
        buf_add_text(&text, key.len ? " " : "");
    }
    add_spelling(patterns, buf_view(&text), strlen("41 ") * UNMARKED_PUBLIC_LENGTH);
}

void patterns_borrow(struct secret_patterns *patterns, const struct secret_patterns *from)
{
    for (size_t i = 0; i < from->count; i++)
        append(patterns, from->items[i]);
}

void patterns_return(struct secret_patterns *patterns)
{
    free(patterns->items);
    *patterns = (struct secret_patterns){0};
}

void patterns_free(struct secret_patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        secret_free(patterns->items[i].text);
    patterns_return(patterns);
}

static struct bytes prefix_of(const struct secret_pattern *pattern)
{
    return bytes_first(secret_open(pattern->text), pattern->public_length);
}

/* The next offset from `from` on at which the pattern's prefix stands. */
static size_t next_candidate(const struct secret_pattern *pattern, struct bytes text, size_t from)
{
    size_t found = search(bytes_from(text, from), prefix_of(pattern));
    return found == NOT_FOUND ? NOT_FOUND : from + found;
}

static size_t next_match(const struct secret_pattern *pattern, struct bytes text, size_t from)
{
    size_t compared = secret_open(pattern->text).len;
    for (; (from = next_candidate(pattern, text, from)) != NOT_FOUND; from++)
        if (secret_matches(pattern->text, bytes_first(bytes_from(text, from), compared)))
            break;
    return from;
}

static void note_pairs(struct bytes text, uint8_t *pairs)
{
    memset(pairs, 0, PAIRS / 8);
    for (; text.len > 1; bytes_take(&text, 1))
        pairs[pair_at(text) / 8] |= (uint8_t)(1 << pair_at(text) % 8);
}

bool scrub_text(const struct secret_patterns *patterns, struct bytes text, char *masked)
{
    if (text.len + 1 < patterns->shortest)
        return false;

    /* Among many patterns, one pass over the text rules out nearly all. */
    bool found = false, has_many = patterns->count > FEW_PATTERNS;
    uint8_t pairs[PAIRS / 8];
    if (has_many)
        note_pairs(text, pairs);

    for (size_t i = 0; i < patterns->count; i++) {
        const struct secret_pattern *pattern = &patterns->items[i];
        if (text.len + 1 < pattern->length ||
            (has_many && !(pairs[pattern->opening / 8] >> pattern->opening % 8 & 1)))
            continue;
        for (size_t at = 0; (at = next_match(pattern, text, at)) != NOT_FOUND; at++) {
            if (!masked)
                return true;
            found = true;
            memset(masked + at + pattern->public_length, '*',
                   size_min(pattern->length, text.len - at) - pattern->public_length);
        }
    }
    return found;
}

/* Where the earliest key that runs past the end of the text could start; else the text's length. */
static size_t unfinished_from(const struct secret_pattern *pattern, struct bytes text)
{
    struct bytes prefix = prefix_of(pattern);
    size_t earliest = text.len - size_min(text.len, pattern->length - 1), run = text.len;
    while (run > earliest && pattern->in_alphabet(bytes_peek(text, run - 1)))
        run--;

    for (size_t at = run; at < text.len; at++) {
        struct bytes seen = bytes_first(bytes_from(text, at), prefix.len);
        if (bytes_equal(seen, bytes_first(prefix, seen.len)))
            return at;
    }
    return text.len;
}

/* Bytes from `held` on have to wait. Those from `kept` on are needed to judge them. */
struct tail {
    size_t kept, held;
};

static struct tail find_tail(const struct secret_patterns *patterns, struct bytes text,
                             bool holds_key)
{
    struct tail tail = {text.len, text.len};
    for (size_t i = 0; i < patterns->count; i++) {
        size_t from = unfinished_from(&patterns->items[i], text);
        tail.kept = size_min(tail.kept, from);
        tail.held = size_min(tail.held, from + patterns->items[i].public_length);
    }

    /* A key that reaches into the held bytes has to be found again, so that they too are masked. */
    for (size_t i = 0; holds_key && tail.held < text.len && i < patterns->count; i++) {
        const struct secret_pattern *pattern = &patterns->items[i];
        size_t earliest = tail.held - size_min(tail.held, pattern->length - 1);
        tail.kept = size_min(tail.kept, next_match(pattern, text, earliest));
    }
    return tail;
}

struct bytes scrub(struct scrubber *scrubber, struct bytes data, bool is_last, struct buf *space)
{
    struct bytes text = data;
    size_t released = scrubber->released;
    if (buf_len(&scrubber->window)) {
        *space = buf_take(&scrubber->window);
        buf_add(space, data);
        text = buf_view(space);
    }

    bool holds_key = scrub_text(scrubber->patterns, text, NULL);
    struct tail tail = is_last ? (struct tail){text.len, text.len}
                               : find_tail(scrubber->patterns, text, holds_key);
    tail.held = size_max(tail.held, released);
    scrubber->window.care = BUF_WIPED;
    buf_add(&scrubber->window, bytes_from(text, tail.kept));
    scrubber->released = tail.held - tail.kept;

    if (holds_key) {
        AUTO_BUF unmasked = buf_take(space);
        space->care = BUF_WIPED;
        scrub_text(scrubber->patterns, text,
                   memcpy(buf_reserve(space, text.len), text.ptr, text.len));
        buf_commit(space, text.len);
        text = buf_view(space);
        scrubber->found = true;
    }
    return bytes_from(bytes_first(text, tail.held), released);
}

bool scrubber_is_holding(const struct scrubber *scrubber)
{
    return buf_len(&scrubber->window) > scrubber->released;
}

void scrubber_free(struct scrubber *scrubber)
{
    buf_free(&scrubber->window);
}
