#include "base/strvec.h"

#include <sodium.h>
#include <stdlib.h>

enum { LONGEST_COMPARED = 64 };

size_t strv_count(strv list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

bool strv_has(strv list, struct bytes name)
{
    for (; list && *list; list++)
        if (bytes_is(name, *list))
            return true;
    return false;
}

void strv_join(strv list, const char *separator, struct buf *out)
{
    for (size_t i = 0; list && list[i]; i++)
        buf_printf(out, "%s%s", i ? separator : "", list[i]);
}

/* Levenshtein's distance, ignoring case. */
static size_t distance(struct bytes a, struct bytes b)
{
    size_t row[LONGEST_COMPARED + 1];
    b = bytes_first(b, LONGEST_COMPARED);
    for (size_t j = 0; j <= b.len; j++)
        row[j] = j;

    for (size_t i = 0; i < a.len; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b.len; j++) {
            size_t cost = to_lower(bytes_peek(a, i)) != to_lower(bytes_peek(b, j - 1));
            size_t best = size_min(diagonal + cost, size_min(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[b.len];
}

const char *strv_nearest(strv list, const char *typed)
{
    struct bytes wrong = bytes_first(bytes_of(typed), LONGEST_COMPARED);
    const char *nearest = NULL;
    size_t least = wrong.len / 3 + 2;

    for (; list && *list; list++) {
        size_t steps = distance(wrong, bytes_of(*list));
        if (wrong.len >= 3 && (strstr(*list, typed) || bytes_starts(wrong, *list)))
            steps = size_min(steps, 2);
        if (steps < least) {
            least = steps;
            nearest = *list;
        }
    }
    return nearest;
}

static size_t find_variable(strv environment, struct bytes name)
{
    for (size_t i = 0; environment && environment[i]; i++) {
        struct bytes entry = bytes_of(environment[i]);
        if (bytes_equal(bytes_take_until(&entry, "="), name) && entry.len)
            return i;
    }
    return NOT_FOUND;
}

const char *strv_value(strv environment, const char *name)
{
    size_t at = find_variable(environment, bytes_of(name));
    return at == NOT_FOUND ? NULL : environment[at] + strlen(name) + 1;
}

strv strvec_items(const struct strvec *vector)
{
    static const char *const none[] = {NULL};
    return vector->items ? (strv)vector->items : none;
}

void strvec_add(struct strvec *vector, struct bytes word)
{
    vector->items = reallocate(vector->items, vector->count + 2, sizeof(char *));
    vector->items[vector->count++] = bytes_copy(word);
    vector->items[vector->count] = NULL;
}

void strvec_add_all(struct strvec *vector, strv list)
{
    for (; list && *list; list++)
        strvec_add(vector, bytes_of(*list));
}

void strvec_add_once(struct strvec *vector, struct bytes word)
{
    if (!strv_has(strvec_items(vector), word))
        strvec_add(vector, word);
}

void strvec_printf(struct strvec *vector, const char *format, ...)
{
    AUTO_BUF word = {.care = BUF_WIPED};
    va_list args;
    va_start(args, format);
    buf_vprintf(&word, format, args);
    va_end(args);
    strvec_add(vector, buf_view(&word));
}

void strvec_add_split(struct strvec *vector, struct bytes list)
{
    while (list.len) {
        struct bytes item = bytes_trim(bytes_cut(&list, ','));
        if (item.len)
            strvec_add_once(vector, item);
    }
}

static void discard(char *word)
{
    sodium_memzero(word, strlen(word));
    free(word);
}

static bool take_quoted_word(struct bytes *line, struct buf *word)
{
    int quote = 0;
    for (int c; (c = bytes_peek(*line, 0)) >= 0 && (quote || !is_space(c));) {
        bytes_take(line, 1);
        if (quote ? c == quote : is_one_of(c, "'\""))
            quote = quote ? 0 : c;
        else if (c == '\\' && (!quote || (quote == '"' && is_one_of(bytes_peek(*line, 0), "\"\\"))))
            buf_add(word, bytes_take(line, 1));
        else
            buf_add_byte(word, c);
    }
    return !quote;
}

bool strvec_add_quoted(struct strvec *vector, struct bytes line)
{
    while (bytes_take_while(&line, is_space), line.len) {
        AUTO_BUF word = {0};
        if (!take_quoted_word(&line, &word))
            return false;
        strvec_add(vector, buf_view(&word));
    }
    return true;
}

void strvec_set(struct strvec *vector, struct bytes name, struct bytes value)
{
    size_t at = find_variable(strvec_items(vector), name);
    strvec_printf(vector, "%.*s=%.*s", BYTES_ARG(name), BYTES_ARG(value));
    if (at == NOT_FOUND)
        return;

    discard(vector->items[at]);
    vector->items[at] = vector->items[--vector->count];
    vector->items[vector->count] = NULL;
}

void strvec_free(struct strvec *vector)
{
    for (size_t i = 0; i < vector->count; i++)
        discard(vector->items[i]);
    free(vector->items);
    *vector = (struct strvec){0};
}

void strvec_assign(struct strvec *vector, strv list)
{
    strvec_free(vector);
    strvec_add_all(vector, list);
}
