/* Whether a rule's `methods` and `paths` admit a request. */
#pragma once

#include "config/config.h"
#include "proxy/http/message.h"

/* NULL if they do; otherwise what about the request they do not admit. */
const char *scope_objection(const struct scope *scope, const struct head *request);

/* For a denial: whether any server could take the request for one of theirs. */
bool scope_may_cover(const struct scope *scope, const struct head *request);

/* Whether no server could take the path for one in another folder: decoded any number of times, it
 * has no dot segment, backslash or control character. */
bool path_is_plain(struct bytes path);

/* The same test, which also gives the fully decoded path. */
MUST_CHECK bool path_decode(struct bytes path, struct buf *out);

/* A * at the pattern's end matches anything; elsewhere it stays within one segment. */
bool path_matches(struct bytes pattern, struct bytes path);

/* A * matches any text. */
bool glob_matches(struct bytes pattern, struct bytes segment);
