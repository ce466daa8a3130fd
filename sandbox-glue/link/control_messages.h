/* Short messages over a duct. Each travels as a record of one size, so no reader needs a parser.
 * Uses libc alone, since the helper links it. */
#pragma once

#include "base/bytes.h"
#include "proxy/net/link_protocol.h"

struct notes {
    int fd; /* poll it for input */
    size_t filled;
    char record[2 + LINK_LARGEST_MESSAGE];
};

/* Returns the other end, for a duct; or -1. */
int notes_open(struct notes *notes);

/* A note that the peer has no room for is lost. */
void notes_send(const struct notes *notes, struct bytes note);

/* The next note, which is valid until the next call; empty if there is none yet. Once the duct has
 * ended, `fd` is -1. */
struct bytes notes_receive(struct notes *notes);
