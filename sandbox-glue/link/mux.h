/* Many byte streams over one, as HTTP/2 CONNECT streams (RFC 9113 §8.5), each with flow control of
 * its own. A process has one at most. Uses libc and nghttp2 alone, since the helper links it. */
#pragma once

#include <poll.h>

#include "base/bytes.h"

enum { MUX_MOST_STREAMS = 1024, MUX_MOST_OWN_FDS = 72 };

struct mux_stream;

struct mux_stream_ends {
    int from, to;               /* taken. Either may be -1, and both may be one socket */
    bool may_block;             /* otherwise they are made not to */
    struct mux_stream **handle; /* optional: holds the stream until it is gone, and then NULL */
};

/* Is given the name of a stream that the peer has opened. False refuses it. */
typedef bool mux_acceptor(struct bytes name, struct mux_stream_ends *ends);

/* With an acceptor this is the server, which trusts its peer in nothing. */
MUST_CHECK bool mux_begin(int in, int out, mux_acceptor *accept);
void mux_end(void);

bool mux_has_room(void);
void mux_open(const char *name, struct mux_stream_ends ends);

/* Ends what the stream sends as soon as there is nothing to read, whoever still holds it open. */
void mux_finish(struct mux_stream *mux_stream);

/* Whether no stream but `spared` many may still have something to send. */
bool mux_is_sent(size_t spared);

/* Asks the peer for a sign of life, and says whether it has given any since the last time. */
bool mux_ping(void);

/* Waits up to `timeout` ms for anything to happen, to `own` too, and moves what can be moved. False
 * once the stream has ended or broken. */
MUST_CHECK bool mux_turn(struct pollfd *own, size_t own_count, int timeout);
