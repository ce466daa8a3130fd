/* Short messages over a stream. Each travels as a record of one size, so no reader needs a parser.
 * Uses libc alone, since the helper links it. */
#pragma once

#include "base/bytes.h"
#include "proxy/net/link_protocol.h"

struct control_messages {
    int fd; /* poll it for input */
    size_t filled;
    char record[2 + LINK_LARGEST_MESSAGE];
};

/* Returns the other end, for a stream; or -1. */
int control_messages_open(struct control_messages *control);

/* A message that the peer has no room for is lost. */
void control_messages_send(const struct control_messages *control, struct bytes message);

/* The next message, which is valid until the next call; empty if there is none yet. Once the stream
 * has ended, `fd` is -1. */
struct bytes control_messages_receive(struct control_messages *control);
