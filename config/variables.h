/* Named values in guarded memory: the contents of a .env file, or a copy of an environment.
 * A zeroed set is empty. Views into it last until it next changes. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

struct variables {
    struct buf entries;
};

#define AUTO_VARIABLES CLEANUP(variables_free) struct variables

/* A later value of a name hides the earlier ones. Neither view may point into the set. */
void variables_add(struct variables *set, struct bytes name, struct bytes value);
void variables_add_environment(struct variables *set, strv environment);

bool variables_get(const struct variables *set, struct bytes name, struct bytes *value);

/* Fails if one of `wanted` is in the set only with a stray character in its name, such as a
 * zero-width space that was pasted along. The error names the character. */
MUST_CHECK bool variables_check_spelling(const struct variables *set, strv wanted,
                                         struct error *error);

/* Adds each name once, in the order of the set. */
void variables_names(const struct variables *set, struct strvec *out);

/* Sets NAME=VALUE for each, as for a child's environment. */
void variables_export(const struct variables *set, struct strvec *out);

void variables_free(struct variables *set);
