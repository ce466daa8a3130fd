#include "proxy/policy/scrub.h"

#include <pthread.h>
#include <sodium.h>
#include <stdlib.h>

#include "base/encoding.h"

enum { UNMARKED_PUBLIC_LENGTH = 4 };

struct pattern_shape {
    struct bytes prefix;
    size_t length, compared; /* the second is the length of its texts */
    bool (*in_alphabet)(int c);
    uint32_t next;              /* as in by_opening */
    uint64_t start, start_mask; /* as much of the prefix as fits in a word */

    struct shape_member {
        uint64_t digest;
        const struct secret *text;
    } * members;
    size_t count;
};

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

enum { MULTIPLIERS = 32 };
static uint64_t *multipliers; /* guarded, since with them a digest would give a short key away */

static void choose_multipliers(void)
{
    multipliers = must(sodium_allocarray(MULTIPLIERS, sizeof *multipliers));
    randombytes_buf(multipliers, MULTIPLIERS * sizeof *multipliers);
    for (size_t i = 0; i < MULTIPLIERS; i++)
        multipliers[i] |= 1;
}

static uint64_t word_at(const char *eight)
{
    uint64_t word;
    memcpy(&word, eight, sizeof word);
    return word;
}

/* Lets one pass over a candidate serve every key of its shape. A near miss gives an unrelated
 * digest, so comparing digests takes the same time for it as for any other. No product waits for
 * another, so the processor overlaps them. `text` has 8 bytes or more. */
static inline uint64_t digest_of(struct bytes text)
{
    size_t words = (text.len - 1) / 8;
    uint64_t digest = word_at(text.ptr + text.len - 8) * multipliers[words % MULTIPLIERS];
    for (size_t i = 0; i < words; i++)
        digest += word_at(text.ptr + 8 * i) * multipliers[i % MULTIPLIERS];
    return digest;
}

/* A number for the first two bytes, which in a pattern are public. */
static size_t opening_of(const char *text)
{
    return ((size_t)(uint8_t)text[0] * 13 + (uint8_t)text[1]) %
           COUNT((struct secret_patterns){0}.by_opening);
}

static struct pattern_shape *shape_for(struct secret_patterns *patterns,
                                       const struct secret_pattern *pattern)
{
    struct bytes text = secret_open(pattern->text);
    uint32_t *first = &patterns->by_opening[opening_of(text.ptr)];
    struct pattern_shape wanted = {bytes_first(text, pattern->public_length), pattern->length,
                                   text.len, pattern->in_alphabet, .next = *first};
    for (uint32_t next = *first; next; next = patterns->shapes[next - 1].next) {
        struct pattern_shape *shape = &patterns->shapes[next - 1];
        if (shape->length == wanted.length && shape->compared == wanted.compared &&
            shape->in_alphabet == wanted.in_alphabet && bytes_equal(shape->prefix, wanted.prefix))
            return shape;
    }
    memcpy(&wanted.start, text.ptr, size_min(wanted.prefix.len, sizeof wanted.start));
    memset(&wanted.start_mask, 0xff, size_min(wanted.prefix.len, sizeof wanted.start));
    search_add(&patterns->search, wanted.prefix);
    patterns->shapes = reallocate(patterns->shapes, ++patterns->shape_count, sizeof wanted);
    *first = (uint32_t)patterns->shape_count;
    return memcpy(&patterns->shapes[*first - 1], &wanted, sizeof wanted);
}

static void append(struct secret_patterns *patterns, struct secret_pattern pattern)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_multipliers);
    struct pattern_shape *shape = shape_for(patterns, &pattern);
    shape->members = reallocate(shape->members, shape->count + 1, sizeof *shape->members);
    shape->members[shape->count++] =
        (struct shape_member){digest_of(secret_open(pattern.text)), pattern.text};

    patterns->items = reallocate(patterns->items, patterns->count + 1, sizeof pattern);
    patterns->items[patterns->count++] = pattern;
    if (patterns->count == 1 || pattern.length < patterns->shortest)
        patterns->shortest = pattern.length;
    patterns->longest = size_max(patterns->longest, pattern.length);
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
    for (size_t i = 0; i < patterns->shape_count; i++)
        free_wiped(patterns->shapes[i].members);
    free(patterns->shapes);
    free(patterns->items);
    *patterns = (struct secret_patterns){0};
}

void patterns_free(struct secret_patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        secret_free(patterns->items[i].text);
    patterns_return(patterns);
}

static inline bool starts_with_member(struct bytes text, const struct pattern_shape *shape)
{
    if (text.len < shape->compared || (word_at(text.ptr) & shape->start_mask) != shape->start)
        return false;
    text.len = shape->compared;
    uint64_t digest = digest_of(text);
    for (size_t i = 0; i < shape->count; i++)
        if (shape->members[i].digest == digest && secret_matches(shape->members[i].text, text))
            return true;
    return false;
}

/* Returns true to stop the search. */
typedef bool match_visitor(const struct pattern_shape *shape, size_t at, void *context);

/* In the order of their starts. Returns whether there was any. */
static bool visit_matches(const struct secret_patterns *patterns, struct bytes text, size_t from,
                          match_visitor *visit, void *context)
{
    bool is_found = false;
    for (uint32_t bits; (bits = search_next(&patterns->search, text, &from)); from += SEARCH_BLOCK)
        for (; bits; bits &= bits - 1) {
            size_t at = from + (size_t)__builtin_ctz(bits);
            for (uint32_t next = patterns->by_opening[opening_of(text.ptr + at)]; next;) {
                const struct pattern_shape *shape = &patterns->shapes[next - 1];
                next = shape->next;
                if (starts_with_member(bytes_from(text, at), shape) && (is_found = true) &&
                    visit(shape, at, context))
                    return true;
            }
        }
    return is_found;
}

struct masking {
    char *copy; /* NULL if it only matters whether there is a key */
    size_t length;
};

static bool mask(const struct pattern_shape *shape, size_t at, void *context)
{
    const struct masking *masking = context;
    if (masking->copy)
        memset(masking->copy + at + shape->prefix.len, '*',
               size_min(shape->length, masking->length - at) - shape->prefix.len);
    return !masking->copy;
}

bool scrub_text(const struct secret_patterns *patterns, struct bytes text, char *masked)
{
    return text.len + 1 >= patterns->shortest &&
           visit_matches(patterns, text, 0, mask, &(struct masking){masked, text.len});
}

/* Where the earliest key that runs past the end of the text could start; else the text's length. */
static size_t unfinished_from(const struct pattern_shape *shape, struct bytes text)
{
    struct bytes prefix = shape->prefix;
    size_t earliest = text.len - size_min(text.len, shape->length - 1), run = text.len;
    while (run > earliest && shape->in_alphabet(bytes_peek(text, run - 1)))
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

/* A key that reaches into the held bytes has to be found again, so that they too are masked. */
static bool keep_match(const struct pattern_shape *shape, size_t at, void *context)
{
    struct tail *tail = context;
    if (at + shape->length > tail->held)
        tail->kept = size_min(tail->kept, at);
    return false;
}

static struct tail find_tail(const struct secret_patterns *patterns, struct bytes text,
                             bool holds_key)
{
    struct tail tail = {text.len, text.len};
    for (size_t i = 0; i < patterns->shape_count; i++) {
        size_t from = unfinished_from(&patterns->shapes[i], text);
        tail.kept = size_min(tail.kept, from);
        tail.held = size_min(tail.held, from + patterns->shapes[i].prefix.len);
    }
    if (holds_key && tail.held < text.len)
        visit_matches(patterns, text, tail.held - size_min(tail.held, patterns->longest),
                      keep_match, &tail);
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
