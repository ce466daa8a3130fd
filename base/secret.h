/* A key, in guarded and read-only memory. No logging or formatting function accepts this type. */
#pragma once

#include "base/buf.h"

struct secret;

struct secret *secret_new(struct bytes value);
struct secret *secret_copy(const struct secret *secret); /* takes NULL */
void secret_free(struct secret *secret);
void secret_release(struct secret **secret);

size_t secret_length(const struct secret *secret);

/* These write it to a buffer that is wiped or guarded: as it is, or through an encoder. A plain
 * buffer ends the process. */
void secret_write(const struct secret *secret, struct buf *out);
void secret_encode(const struct secret *secret, void (*encode)(struct bytes data, struct buf *out),
                   struct buf *out);

/* Its first offset in a text, or NOT_FOUND. Never for a text that a sandbox has sent. */
size_t secret_find_in(const struct secret *secret, struct bytes text);

/* The bytes, followed by a NUL that the length leaves out. `make lint` lists the few files that may
 * call this. */
struct bytes secret_open(const struct secret *secret);

bool secret_matches(const struct secret *secret, struct bytes guess);
bool secret_equal(const struct secret *a, const struct secret *b); /* NULL equals NULL alone */

/* Takes a time that depends on the lengths alone. */
bool equal_in_constant_time(struct bytes a, struct bytes b);

/* As free(), for the blocks of a library that keys pass through. */
void free_wiped(void *memory);
