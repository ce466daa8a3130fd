#include "sandbox-glue/workspace/key_search.h"

#include "base/encoding.h"
#include "proxy/ipc/tokenize.h"
#include "sandbox-glue/workspace/regular_file.h"

/* The supervisor searches a batch on its event loop. */
#define BATCH_SIZE (128 * KIB)

enum { SHORTEST_RANDOM_RUN = 20, LONGEST_KEY = 4096 };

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
    search->size += text.len;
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

/* The start of the first long run that is mixed, or NOT_FOUND. Each place that such a run could
 * fill is read from its end, so most of a text is never looked at. */
static size_t find_random_run(struct bytes text)
{
    for (size_t end = SHORTEST_RANDOM_RUN, start; end <= text.len;
         end = start + SHORTEST_RANDOM_RUN) {
        for (start = end; start && is_run_byte((unsigned char)text.ptr[start - 1]);)
            start--;
        if (end - start < SHORTEST_RANDOM_RUN)
            continue;
        struct bytes rest = bytes_from(text, start), run = bytes_take_while(&rest, is_run_byte);
        if (is_mixed(run))
            return start;
        start += run.len + 1;
    }
    return NOT_FOUND;
}

/* No key has a quote or a bracket, and they break up a minified file. */
static bool is_word_byte(int c)
{
    return is_visible(c) && !is_one_of(c, "\"'`(){}");
}

/* A long text is added in parts that overlap, so that no batch is much too large. */
static void add_random_words(struct key_search *search, const char *path, struct bytes text)
{
    AUTO_BUF kept = {.care = BUF_WIPED};
    for (size_t start; (start = find_random_run(text)) != NOT_FOUND;) {
        while (start && is_word_byte(bytes_peek(text, start - 1)))
            start--;
        bytes_take(&text, start);
        buf_add(&kept, bytes_take_while(&text, is_word_byte));
        buf_add_byte(&kept, '\n');
    }
    for (size_t at = 0; at < buf_len(&kept); at += BATCH_SIZE)
        add(search, path, bytes_first(bytes_from(buf_view(&kept), at), BATCH_SIZE + LONGEST_KEY));
}

void key_search_add_data(struct key_search *search, const char *path, struct bytes data)
{
    AUTO_BUF decoded = {.care = BUF_WIPED};
    if (may_be_utf16(data))
        text_normalize(bytes_first(data, MIB), &decoded);
    add_random_words(search, path, data);
    add_random_words(search, path, buf_view(&decoded));
}

void key_search_add_words(struct key_search *search, const char *path)
{
    AUTO_BUF file = {.care = BUF_WIPED};
    if (regular_file_read(path, MIB, &file))
        key_search_add_data(search, path, buf_view(&file));
}

bool key_search_is_full(const struct key_search *search)
{
    return search->size >= 8 * BATCH_SIZE;
}

/* Asks about `count` files at once, and about each half only if they hold a key. */
static bool search_batch(const struct key_search *search, size_t first, size_t count,
                         struct strvec *found, struct error *error)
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
        strvec_add_once(found, bytes_of(search->paths.items[first]));
        return true;
    }
    size_t half = count / 2;
    return search_batch(search, first, half, found, error) &&
           search_batch(search, first + half, count - half, found, error);
}

bool key_search_run(const struct key_search *search, struct strvec *found, struct error *error)
{
    for (size_t first = 0, end = 0; first < search->texts.count; first = end) {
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
    search->size = 0;
}
