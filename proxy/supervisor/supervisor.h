/* The supervisor process. It reads the files, holds the CA's key, signs leaves and resolves names.
 * It never parses a sandbox's bytes or holds a sandbox's descriptors. */
#pragma once

#include "proxy/loader/snapshot.h"

struct supervisor_options {
    struct variables shell; /* the environment that `start` had */
    struct snapshot *snapshot;
    struct authority *authority;
    bool tolerates_taken_port;
    bool takes_over; /* from a running daemon, which hands over its sockets */

    /* Called once: when it serves and any old daemon has gone, or with the reason that it cannot.
     */
    void (*started)(const struct error *error);
};

/* Takes what `options` holds, and returns when the daemon has stopped. */
MUST_CHECK bool supervisor_run(struct supervisor_options *options);
