/* Puts a config and its keys in force: whole, or not at all. */
#pragma once

#include "proxy/loader/snapshot.h"
#include "proxy/supervisor/waiter.h"

enum reload_depth {
    RELOAD_NOTHING,
    RELOAD_EDIT, /* runs no command and asks no service, unless its settings have changed */
    RELOAD_ALL,
};

/* Reads them again, off the loop. `waiter` may be NULL; it is told of a reload that began after
 * this call. */
void reload_request(enum reload_depth depth, struct waiter *waiter);

/* The same for the CA. */
void reload_authority(struct waiter *waiter);

/* For a daemon that has no loop yet: binds the sockets of its first snapshot, and mints its
 * tokens. reload_serve_first() then starts the workers. */
MUST_CHECK bool reload_prepare_first(bool tolerates_taken_port, struct error *error);
void reload_serve_first(void);

/* Called each second, to notice a new CA. */
void reload_tick(void);
