#include "sandbox-glue/workspace/key_search.h"

#include "base/encoding.h"
#include "proxy/ipc/tokenize.h"
#include "sandbox-glue/workspace/regular_file.h"

/* The supervisor searches a batch on its event loop. */
#define BATCH_SIZE (128 * KIB)

enum { SHORTEST_RANDOM_RUN = 20 };

/* A binary file can start as UTF-16 does, so such a file is searched in both readings. */
static bool may_be_utf16(struct bytes file)
{
    return bytes_find(bytes_first(file, 4), BYTES("\0")) != NOT_FOUND;
}

static void add(struct key_search *search, const char *path, struct bytes text)
{
    if (text.len == 0)
        return;
    STRVEC_ADD(&search->paths, path);
    strvec_add(&search->texts, text);
}

bool key_search_add_text(struct key_search *search, const char *path)
{
    AUTO_BUF file = GUARDED_BUF;
    AUTO_BUF text = GUARDED_BUF;
    if (!regular_file_read(path, MIB, &file))
        return false;

    text_normalize(buf_view(&file), &text);
    if (may_be_utf16(buf_view(&file)))
        buf_add(&text, buf_view(&file));
    for (size_t i = 0; i < buf_len(&text); i++)
        if (text.data[i] == '\0')
            text.data[i] = ' ';
    add(search, path, buf_view(&text));
    return true;
}

static bool is_run_byte(int c)
{
    return is_alnum(c) || is_one_of(c, "_-+/");
}

/* Words of a language, however they are joined, seldom have digits or mix the cases. */
static bool is_mixed(struct bytes run)
{
    bool has_upper = false, has_lower = false;
    for (size_t i = 0; i < run.len; i++) {
        int c = bytes_peek(run, i);
        has_upper |= c != to_lower(c);
        has_lower |= c == to_lower(c) && is_letter(c);
        if (is_digit(c) || (has_upper && has_lower))
            return true;
    }
    return false;
}

static bool looks_random(struct bytes word)
{
    for (; word.len >= SHORTEST_RANDOM_RUN; bytes_take(&word, 1)) {
        struct bytes run = bytes_take_while(&word, is_run_byte);
        if (run.len >= SHORTEST_RANDOM_RUN && is_mixed(run))
            return true;
    }
    return false;
}

static void keep_random_words(struct bytes text, struct buf *kept)
{
    for (; text.len; bytes_take(&text, 1)) {
        struct bytes word = bytes_take_while(&text, is_visible);
        if (looks_random(word)) {
            buf_add(kept, word);
            buf_add_byte(kept, '\n');
        }
    }
}

void key_search_add_words(struct key_search *search, const char *path)
{
    AUTO_BUF file = {.care = BUF_WIPED};
    AUTO_BUF decoded = {.care = BUF_WIPED};
    AUTO_BUF kept = {.care = BUF_WIPED};
    if (!regular_file_read(path, MIB, &file))
        return;

    if (may_be_utf16(buf_view(&file)))
        text_normalize(buf_view(&file), &decoded);
    keep_random_words(buf_view(&file), &kept);
    keep_random_words(buf_view(&decoded), &kept);
    add(search, path, buf_view(&kept));
}

/* Asks about `count` files at once, and about each half only if they hold a key. */
static bool search_batch(const struct key_search *search, size_t first, size_t count,
                         const char **found, struct error *error)
{
    AUTO_BUF batch = {.care = BUF_WIPED};
    AUTO_TOKENIZED tokenized = {0};
    for (size_t i = first; i < first + count; i++)
        buf_printf(&batch, "%s\n", search->texts.items[i]);
    if (!tokenize_request(NULL, STRV(buf_string(&batch)), &tokenized, error))
        return false;

    if (tokenized.replaced.count == 0)
        return true;
    if (count == 1) {
        *found = search->paths.items[first];
        return true;
    }
    size_t half = count / 2;
    return search_batch(search, first, half, found, error) &&
           (*found || search_batch(search, first + half, count - half, found, error));
}

bool key_search_run(const struct key_search *search, const char **found, struct error *error)
{
    *found = NULL;
    for (size_t first = 0, end = 0; first < search->texts.count && !*found; first = end) {
        for (size_t size = 0; end < search->texts.count && size < BATCH_SIZE; end++)
            size += strlen(search->texts.items[end]);
        if (!search_batch(search, first, end - first, found, error))
            return false;
    }
    return true;
}

void key_search_free(struct key_search *search)
{
    strvec_free(&search->paths);
    strvec_free(&search->texts);
}
