/* Inflates gzip or deflate data in small pieces, without I/O. */
#pragma once

#include "base/bytes.h"

struct inflater *inflater_new(int first_byte);
void inflater_free(struct inflater *inflater); /* takes NULL */

/* For data that is passed on as it is, to a reader who checks that. */
void inflater_skip_checksum(struct inflater *inflater);

/* Consumes some of `in`, up to the end of a deflate block at most. `out` gets about `room` bytes at
 * most, which stay valid until any inflater's next step. False if the data is damaged; `out` then
 * has what came before the damage. */
MUST_CHECK bool inflater_step(struct inflater *inflater, struct bytes *in, size_t room,
                              struct bytes *out);

/* Wipes the output of earlier steps. */
void inflater_wipe_output(void);

bool inflater_owes_output(const struct inflater *inflater); /* for input that it has consumed */
bool inflater_is_after_block(const struct inflater *inflater);
bool inflater_is_at_end(const struct inflater *inflater);
