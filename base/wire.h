/* The encoding of messages between our own processes: numbers, runs of bytes and lists of strings.
 * A reader that runs short or meets nonsense yields zeroes from then on, so a message is checked
 * once, with wire_done(), before anything is done with it. */
#pragma once

#include "base/strvec.h"

void wire_put_number(struct buf *out, uint64_t value);
void wire_put_bytes(struct buf *out, struct bytes data);
void wire_put_text(struct buf *out, const char *text);
void wire_put_strv(struct buf *out, strv list);

struct wire {
    struct bytes rest;
    bool broken;
};

uint64_t wire_number(struct wire *in, uint64_t max);
bool wire_flag(struct wire *in);
struct bytes wire_bytes(struct wire *in);
void wire_strvec(struct wire *in, struct strvec *out);

/* Whether another item of a repeated part follows. */
bool wire_more(const struct wire *in);

MUST_CHECK bool wire_done(const struct wire *in);
