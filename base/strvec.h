/* Lists of C strings: arguments, environments, names.
 *
 * A `strv` is borrowed, ends at a NULL, and may itself be NULL when it is empty. A `struct strvec`
 * builds one and owns its strings, which it wipes, since environments hold secrets. */
#pragma once

#include "base/buf.h"

typedef const char *const *strv;

#define STRV(...) ((const char *const[]){__VA_ARGS__, NULL})

size_t strv_count(strv list);
bool strv_has(strv list, struct bytes name);
void strv_join(strv list, const char *separator, struct buf *out);

/* The entry that `typed` is most likely a misspelling of, or NULL. */
const char *strv_nearest(strv list, const char *typed);

/* The value of `name` in a list of NAME=VALUE, or NULL. */
const char *strv_value(strv environment, const char *name);

struct strvec {
    char **items;
    size_t count;
};

#define AUTO_STRVEC CLEANUP(strvec_free) struct strvec

strv strvec_items(const struct strvec *vector); /* never NULL */
void strvec_add(struct strvec *vector, struct bytes word);
void strvec_add_all(struct strvec *vector, strv list);
void strvec_add_once(struct strvec *vector, struct bytes word);
void strvec_printf(struct strvec *vector, const char *format, ...) PRINTF(2, 3);

/* Adds each item of a comma-separated list. */
void strvec_add_split(struct strvec *vector, struct bytes list);

/* Adds the words of a line as a shell would split it, with nothing expanded. False if a quote is
 * left open. */
MUST_CHECK bool strvec_add_quoted(struct strvec *vector, struct bytes line);

/* Adds NAME=VALUE, in place of an earlier value of that name. */
void strvec_set(struct strvec *vector, struct bytes name, struct bytes value);

void strvec_free(struct strvec *vector);

#define STRVEC_ADD(vector, ...) strvec_add_all(vector, STRV(__VA_ARGS__))

/* Makes it a copy of `list`, which is not its own. */
void strvec_assign(struct strvec *vector, strv list);
