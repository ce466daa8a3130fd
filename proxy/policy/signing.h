/* Signs a request again with the real AWS key, after an SDK has signed it with its token. */
#pragma once

#include "proxy/policy/decide.h"

/* Finds the ID in an Authorization with this scheme, or refuses what cannot be signed again. Sets
 * `*needs_body` if the payload's hash has to be computed. */
MUST_CHECK bool signing_read(const struct head *request, struct bytes scheme, struct bytes claim,
                             struct bytes *id, bool *needs_body, struct refusal *refusal);

/* Whether a query parameter of this name holds the ID of a presigned URL. */
bool signing_is_query_place(struct bytes name);

bool signing_refuse(struct refusal *refusal, const char *reason); /* false */

/* Changes the fields, to which it may add two. They then point into `space`. */
void signing_apply(struct head *request, struct bytes body, const struct swap *swap,
                   struct buf *space);
