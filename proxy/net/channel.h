/* Messages between our own processes, over a Unix stream socket: a type, a body, and perhaps
 * descriptors. A body that is sent from guarded memory is received into guarded memory. */
#pragma once

#include "base/wire.h"
#include "proxy/net/descriptors.h"

struct channel;

struct message {
    unsigned type;
    struct wire body;
    struct descriptors fds; /* as many as the process had room for; those not taken are closed */
};

struct channel_events {
    void (*received)(void *owner, struct message *message);
    void (*broken)(void *owner); /* the owner closes the channel */
};

/* Takes the socket. A body beyond `largest_body` breaks the channel, and so do descriptors unless
 * it `takes_fds`. */
struct channel *channel_open(int fd, size_t largest_body, bool takes_fds,
                             const struct channel_events *events, void *owner);

/* Empties `body`, and sends duplicates of `fds`. Either may be NULL. */
void channel_send(struct channel *channel, unsigned type, struct buf *body,
                  const struct descriptors *fds);

/* The same with one connected socket, which it takes; or with -1. */
void channel_give(struct channel *channel, unsigned type, struct buf *body, int fd);

/* How much the peer has yet to take. */
size_t channel_backlog(const struct channel *channel);
size_t channel_queued(const struct channel *channel); /* in messages */
size_t channel_unsent_descriptors(const struct channel *channel);

/* Blocks until all is written, for a second at most. False if the peer has gone. */
bool channel_flush(struct channel *channel);

void channel_close(struct channel *channel); /* takes NULL */
