/* Lists of C strings: arguments, environments, names.
 *
 * A `names` is borrowed, ends at a NULL, and may itself be NULL when it is empty. A `struct words`
 * builds one and owns its strings, which it wipes, since environments hold secrets. */
#pragma once

#include "base/buf.h"

typedef const char *const *names;

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

size_t names_count(names list);
bool names_have(names list, struct bytes name);
void names_join(names list, const char *separator, struct buf *out);

/* The entry that `typed` is most likely a misspelling of, or NULL. */
const char *names_nearest(names list, const char *typed);

/* The value of `name` in a list of NAME=VALUE, or NULL. */
const char *names_value(names environment, const char *name);

struct words {
    char **items;
    size_t count;
};

#define AUTO_WORDS CLEANUP(words_free) struct words

names words_list(const struct words *words); /* never NULL */
void words_add(struct words *words, struct bytes word);
void words_add_all(struct words *words, names list);
void words_add_once(struct words *words, struct bytes word);
void words_printf(struct words *words, const char *format, ...) PRINTF(2, 3);

/* Adds each item of a comma-separated list. */
void words_add_split(struct words *words, struct bytes list);

/* Adds the words of a line as a shell would split it, with nothing expanded. False if a quote is
 * left open. */
MUST_CHECK bool words_add_quoted(struct words *words, struct bytes line);

/* Adds NAME=VALUE, in place of an earlier value of that name. */
void words_set(struct words *words, struct bytes name, struct bytes value);

void words_free(struct words *words);

#define WORDS_ADD(words, ...) words_add_all(words, NAMES(__VA_ARGS__))
