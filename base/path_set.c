#include "base/path_set.h"

/* Empty for a path of one part. */
static struct bytes parent_of(struct bytes path)
{
    const char *slash = bytes_last_of(path, '/');
    return bytes_first(path, slash ? (size_t)(slash - path.ptr) : 0);
}

bool path_set_add(struct path_set *set, struct bytes path)
{
    if (path_set_has(set, path))
        return false;
    strvec_add(&set->paths, path);
    char *own = set->paths.items[set->paths.count - 1];
    table_add(&set->index, bytes_of(own), own);
    return true;
}

void path_set_add_all(struct path_set *set, strv paths)
{
    for (; *paths; paths++)
        path_set_add(set, bytes_of(*paths));
}

void path_set_add_parents(struct path_set *set, struct bytes path)
{
    while ((path = parent_of(path)).len && path_set_add(set, path))
        ;
}

bool path_set_has(const struct path_set *set, struct bytes path)
{
    return table_get(&set->index, path);
}

bool path_set_covers(const struct path_set *set, struct bytes path)
{
    while (path.len && !path_set_has(set, path))
        path = parent_of(path);
    return path.len;
}

void path_set_free(struct path_set *set)
{
    table_free(&set->index);
    strvec_free(&set->paths);
}
