/* Runs a program that prints secrets. */
#pragma once

#include "base/clock.h"
#include "base/process.h"

/* A time limit of 0 is the default, 30 seconds. The error quotes the program's own complaint. */
MUST_CHECK bool program_read(const struct child *child, millis time_limit, size_t most_output,
                             struct buf *out, struct error *error);

/* The start of somebody's complaint, on one line and without the words that could be keys.
 * `secret` is known to be one, and may be empty. */
void complaint_quote(struct bytes complaint, struct bytes secret, struct buf *out);
