/* Needles with a count of their users. A response is scrubbed with those that it began with, so
 * they outlive a change of rules or keys; and each key's guarded memory exists once, however many
 * do. */
#pragma once

#include "proxy/policy/scrub.h"

struct shared_needles {
    size_t references;
    struct needles needles;
    struct shared_needles **parts; /* those that it borrows from; without any, it owns its own */
    size_t part_count;
};

struct shared_needles *shared_needles_new(void);
void shared_needles_include(struct shared_needles *whole, struct shared_needles *part);

/* Both take NULL. */
struct shared_needles *shared_needles_hold(struct shared_needles *shared);
void shared_needles_drop(struct shared_needles **shared);
