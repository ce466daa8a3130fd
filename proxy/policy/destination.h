/* Where a request is going: the one canonical name that is both checked and dialled. */
#pragma once

#include "base/host.h"
#include "proxy/policy/refusal.h"

/* What the connection said before any request did. A name may be empty, and a port 0. */
struct connection_info {
    struct host tunnel; /* from CONNECT, or just the port of a link's transparent listener */
    struct host sni;
    bool secure;
    bool presumes_h2; /* HTTP/2 without TLS, which nobody can negotiate */
    char *password;   /* the token that it gave as the proxy password, or NULL */
};

enum upstream_protocol {
    UPSTREAM_HTTP,      /* in the version that the upstream picks */
    UPSTREAM_WEBSOCKET, /* on an HTTP/1.1 connection of its own */
    UPSTREAM_H2C,       /* without TLS, as the client did */
    UPSTREAM_TUNNEL,    /* a tunnel */
};

struct destination {
    struct host host;
    bool secure;
    enum upstream_protocol protocol;
    bool via_parent;  /* for the caller to fill in */
    bool is_approved; /* by the user, for this one request */
};

/* What the connection alone says. */
struct destination connection_destination(const struct connection_info *connection_info);

/* Fails unless the tunnel, the SNI, the target and Host all agree. Even then, `out` has the name
 * that the request gave, for the audit log. */
MUST_CHECK bool destination_find(const struct connection_info *connection_info,
                                 const struct head *request, struct destination *out,
                                 struct refusal *refusal);
