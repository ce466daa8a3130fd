/* A set of relative paths, which it owns. A zeroed one is empty. */
#pragma once

#include "base/strvec.h"
#include "base/table.h"

struct path_set {
    struct strvec paths; /* in the order in which they were added */
    struct table index;
};

#define AUTO_PATH_SET CLEANUP(path_set_free) struct path_set

/* False if it was there already. */
bool path_set_add(struct path_set *set, struct bytes path);
void path_set_add_all(struct path_set *set, strv paths);

/* Adds each folder above `path`. */
void path_set_add_parents(struct path_set *set, struct bytes path);

bool path_set_has(const struct path_set *set, struct bytes path);

/* Whether it has the path or a folder above it. */
bool path_set_covers(const struct path_set *set, struct bytes path);

void path_set_free(struct path_set *set);
