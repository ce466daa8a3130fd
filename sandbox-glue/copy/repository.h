/* Gives a copy a .git of its own: the project's branches, index and remotes, and nothing that could
 * run a program or hold a password. Each function comes before any sandbox has run in the copy. */
#pragma once

#include "sandbox-glue/copy/listing.h"

/* Makes the store, and notes the project's commit in the record. */
MUST_CHECK bool repository_make_store(struct copy *copy, const struct listing *listing,
                                      struct error *error);

/* Whether a protected key is among the objects that no copied file has. */
MUST_CHECK bool repository_history_has_key(const struct copy *copy, const struct listing *listing,
                                           bool *has_key, struct error *error);

/* Builds each .git around the objects that have been transferred. */
MUST_CHECK bool repository_copy_all(struct copy *copy, const struct listing *listing,
                                    struct strvec *notices, struct error *error);

/* Removes those objects instead, and makes a repository with the files as its only commit. */
MUST_CHECK bool repository_start_afresh(struct copy *copy, const struct listing *listing,
                                        struct error *error);
