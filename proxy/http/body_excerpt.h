/* The few fields of a body that somebody wants. A large body is read for them over several turns of
 * the event loop, and they can then be judged all at once. */
#pragma once

#include "proxy/http/body_fields.h"

typedef bool body_name_filter(const void *owner, struct bytes name);

/* It borrows the type and the body. One with more than `most` wanted fields counts as malformed. */
struct body_excerpt *body_excerpt_new(struct bytes content_type, struct bytes body, size_t most,
                                      body_name_filter *is_wanted, const void *owner);

/* Reads on until `must_pause` says so. True once the excerpt is complete. */
MUST_CHECK bool body_excerpt_fill(struct body_excerpt *excerpt, bool (*must_pause)(void));

/* As body_visit_fields(), for the wanted fields of an excerpt that is complete. */
enum body_reading body_excerpt_visit(const struct body_excerpt *excerpt, body_visitor *visit,
                                     void *owner);

void body_excerpt_free(struct body_excerpt *excerpt); /* takes NULL */
