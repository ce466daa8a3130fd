/* HTTP/1.1 or HTTP/2 over TLS, in either role: what the load generator and the upstream share. */
#pragma once

#include "proxy/http/h1.h"
#include "proxy/http/h2.h"
#include "proxy/net/loop.h"
#include "proxy/net/stream.h"

/* One request and its response. Embedded in its owner, and zeroed to begin with. */
struct call {
    struct talk *talk;
    struct h2_stream stream;
    struct h1_framing framing;
    bool has_sent, has_received;
};

struct talk_events {
    struct call *(*opened)(void);       /* for a server */
    void (*secured)(struct talk *talk); /* for a client */
    void (*head)(struct call *call, const struct head *head);
    void (*data)(struct call *call, struct bytes data);
    void (*end)(struct call *call);
    void (*drained)(struct call *call);
    void (*closed)(struct call *call); /* whole or not; its owner frees it, later */
    void (*ended)(struct talk *talk);  /* likewise */
};

struct talk {
    const struct talk_events *events;
    struct stream *stream; /* NULL once it is closed */
    struct h2 *h2;
    struct task pump;
    struct h1_parser parser;
    struct call *current;
};

/* The same groups and cipher that every contender is given. */
SSL_CTX *talk_context(const SSL_METHOD *method);

/* Takes the stream and `ssl`. */
void talk_begin(struct talk *talk, struct stream *stream, SSL *ssl,
                const struct talk_events *events);
void talk_close(struct talk *talk); /* not from an event of one of its calls */

void call_open(struct talk *talk, struct call *call);
void call_send_head(struct call *call, const struct head *head);
bool call_send_data(struct call *call, struct bytes data); /* false: wait for `drained` */
void call_send_end(struct call *call);

/* Text that looks like a model's output, so that a scrubber meets what it would in use. Both sides
 * know it, and so can check every byte. */
struct bytes sample_text(uint64_t offset, size_t most);

/* The same, for JSON in which a key's public prefix comes every 40 bytes or so. */
struct bytes sample_json(uint64_t offset, size_t most);

/* The value of NAME=VALUE among the arguments, or `usual`. */
const char *option_text(char **argv, const char *name, const char *usual);
uint64_t option_number(char **argv, const char *name, uint64_t usual);

enum { EVENT_SIZE = 150 };
