/* A reference-counted set of the patterns that the scrubber searches for. A response keeps the set
 * that it began with across a change of rules or keys, and each key's guarded memory exists only
 * once. */
#pragma once

#include "proxy/policy/scrub.h"

struct shared_patterns {
    size_t references;
    struct secret_patterns patterns;
    struct shared_patterns **parts; /* those that it borrows from; without any, it owns its own */
    size_t part_count;
};

struct shared_patterns *shared_patterns_new(void);
void shared_patterns_include(struct shared_patterns *whole, struct shared_patterns *part);

/* Both take NULL. */
struct shared_patterns *shared_patterns_hold(struct shared_patterns *shared);
void shared_patterns_drop(struct shared_patterns **shared);
