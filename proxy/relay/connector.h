/* Gets one connection to a destination from the supervisor's broker, and verifies TLS on it. */
#pragma once

#include "proxy/net/stream.h"
#include "proxy/net/tls.h"
#include "proxy/policy/destination.h"

/* Of one worker, counting those that it has cancelled, until each is answered. */
enum { MOST_OPEN_CONNECTION_REQUESTS = 512 };

struct connection_request {
    struct host host;

    /* Only for plain HTTP through a parent proxy. The broker then writes this request's first line,
     * and the connection is good for that request alone. */
    struct bytes method, target;
};

struct connector;

/* Gives the stream away, or has none and says why. The connector is gone by then. */
typedef void connector_done(void *owner, struct stream *stream, const struct refusal *refusal);

/* `line` is METHOD TARGET, or empty. `resumption` outlives it. Never calls back before it returns.
 */
struct connector *connector_start(const struct destination *to, struct bytes line,
                                  const struct tls_resumption *resumption, connector_done *done,
                                  void *owner);
void connector_cancel(struct connector *connector);

/* The broker's answer. Takes `fd`, which is -1 if there is none. */
void connector_answer(uint64_t id, int fd, const struct refusal *refusal);
