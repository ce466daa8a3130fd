#include "proxy/policy/shared_patterns.h"

#include <stdlib.h>

struct shared_patterns *shared_patterns_new(void)
{
    return shared_patterns_hold(NEW(struct shared_patterns));
}

void shared_patterns_include(struct shared_patterns *whole, struct shared_patterns *part)
{
    whole->parts =
        reallocate(whole->parts, whole->part_count + 1, sizeof(struct shared_patterns *));
    whole->parts[whole->part_count++] = shared_patterns_hold(part);
    patterns_borrow(&whole->patterns, &part->patterns);
}

struct shared_patterns *shared_patterns_hold(struct shared_patterns *shared)
{
    if (shared)
        shared->references++;
    return shared;
}

void shared_patterns_drop(struct shared_patterns **slot)
{
    struct shared_patterns *shared = *slot;
    *slot = NULL;
    if (!shared || --shared->references)
        return;
    (shared->parts ? patterns_return : patterns_free)(&shared->patterns);
    for (size_t i = 0; shared->parts && i < shared->part_count; i++)
        shared_patterns_drop(&shared->parts[i]);
    free(shared->parts);
    free(shared);
}
