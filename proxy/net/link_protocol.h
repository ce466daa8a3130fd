/* What a worker and a sandbox's listener holder say over the link, a socket of packets.h. A
 * listener holder outlives upgrades of the daemon, so these messages may be added to but never
 * changed. Addresses and ports are in network order. A "listener" here is a transparent one.
 *
 *     worker: LINK_WANT, then 6 bytes for each listener: an IPv4 address and a port
 *     holder: LINK_OFFER, with sockets: the proxy's, then DNS and the listeners that it could bind
 *     worker: LINK_READY
 *
 * The worker starts this when the holder connects, and again when it wants other listeners.
 *
 *     worker: LINK_DIAL, then a port of the sandbox's loopback
 *     holder: LINK_DIALLED, with a socket if something answered there; in the order of asking
 *
 * A bridge has no sockets to offer, and says LINK_BRIDGE instead. Then it passes on what comes:
 *
 *     bridge: LINK_CONNECTION, then its listener unless that is the proxy port, with a Unix socket
 *     bridge: LINK_QUERY, then 6 bytes that stand for the asker, and a DNS query
 *     worker: LINK_ANSWER, then those 6 bytes, and the answer */
#pragma once

enum {
    LINK_WANT = 'W',
    LINK_OFFER = 'O',
    LINK_READY = 'R',
    LINK_DIAL = 'D',
    LINK_DIALLED = 'C',
    LINK_BRIDGE = 'B',
    LINK_CONNECTION = 'N',
    LINK_QUERY = 'Q',
    LINK_ANSWER = 'A',

    LINK_TRANSPARENT_LISTENER_SIZE = 6,
    LINK_MOST_TRANSPARENT_LISTENERS = 60,
    LINK_LARGEST_QUERY = 512,
    LINK_LARGEST_MESSAGE = 560,
    LINK_PROXY_PORT = 3128,
    LINK_DNS_PORT = 53,
};

/* Not 127.0.0.1, whose ports are left to the sandbox's own servers. */
#define LINK_ADDRESS       "127.77.0.1"
#define LINK_ADDRESS_BYTES "\x7f\x4d\x00\x01"
#define LINK_PROXY         LINK_ADDRESS ":3128"
#define LOOPBACK_BYTES     "\x7f\x00\x00\x01"

/* The names that lead to a sandbox's own loopback, where the host's ports are too, unless the
 * config has a rule for one. */
#define SANDBOX_HOST_NAME "sandbox"
#define SANDBOX_OWN_NAMES SANDBOX_HOST_NAME, "host.docker.internal", "host.containers.internal"

#define LINK_SOCKET_NAME "link.sock"
