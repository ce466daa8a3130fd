/* Writes a copy's changes into the project's working tree.
 *
 * Every new file is staged on the project's disk before the first takes its place, and the record
 * says what is under way. So a full disk changes nothing, and the next `apply` finishes one that
 * was killed. */
#pragma once

#include "sandbox-glue/copy/changes.h"

/* Both add to `conflicts`, and then write nothing. The first comes before changes_find(). */
MUST_CHECK bool apply_finish_pending(struct copy *copy, struct strvec *conflicts,
                                     struct error *error);
MUST_CHECK bool apply_changes(struct copy *copy, const struct changes *changes,
                              struct strvec *conflicts, struct error *error);
