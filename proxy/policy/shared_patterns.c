#include "proxy/policy/shared_patterns.h"

#include <stdlib.h>

struct shared_needles *shared_needles_new(void)
{
    return shared_needles_hold(NEW(struct shared_needles));
}

void shared_needles_include(struct shared_needles *whole, struct shared_needles *part)
{
    whole->parts = reallocate(whole->parts, whole->part_count + 1, sizeof(struct shared_needles *));
    whole->parts[whole->part_count++] = shared_needles_hold(part);
    needles_borrow(&whole->needles, &part->needles);
}

struct shared_needles *shared_needles_hold(struct shared_needles *shared)
{
    if (shared)
        shared->references++;
    return shared;
}

void shared_needles_drop(struct shared_needles **slot)
{
    struct shared_needles *shared = *slot;
    *slot = NULL;
    if (!shared || --shared->references)
        return;
    (shared->parts ? needles_return : needles_free)(&shared->needles);
    for (size_t i = 0; shared->parts && i < shared->part_count; i++)
        shared_needles_drop(&shared->parts[i]);
    free(shared->parts);
    free(shared);
}
