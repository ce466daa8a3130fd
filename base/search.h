/* Finds where any of many short texts may start, 32 offsets at a time.
 *
 * Each text joins one of eight groups. For each of its first four bytes, two tables say which
 * groups have that byte's low and high half there. A vector shuffle looks up many bytes at once,
 * and an offset is a candidate if some group passes all eight tables. Hyperscan calls this design
 * Teddy. */
#pragma once

#include "base/bytes.h"

enum { SEARCH_WIDTH = 4, SEARCH_BLOCK = 32 };

/* A zeroed one finds nothing. */
struct search {
    uint8_t low[SEARCH_WIDTH][16], high[SEARCH_WIDTH][16];
    unsigned count;
};

void search_add(struct search *search, struct bytes start);

/* Moves `at` on to the next block that has candidates, and returns a bit for each, the lowest for
 * `at` itself; or 0 at the end. No text starts anywhere else, unless fewer than SEARCH_WIDTH bytes
 * are left there. The time depends only on the text and on what search_add() was given. */
uint32_t search_next(const struct search *search, struct bytes text, size_t *at);

/* The same without vector instructions. */
uint32_t search_next_scalar(const struct search *search, struct bytes text, size_t *at);

/* How many bytes at the start are neither a quote, a backslash nor a control character. */
size_t search_json_plain(struct bytes text);
