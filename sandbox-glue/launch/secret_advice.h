/* What to tell a user about a variable that holds an unprotected secret. A token can stand only for
 * a key that is sent over HTTP, so `protect` is advised only where it can work. */
#pragma once

#include "base/buf.h"

struct unprotected_secret {
    const char *name;
    struct bytes value; /* the advice repeats nothing of it but a URL's host and port */
    bool is_for_air_gap;
    bool is_from_hermes; /* which takes none of `run`'s flags, and has a shell of its own */
};

/* Whole sentences, the first of which starts with the name. */
void secret_advise(const struct unprotected_secret *secret, struct buf *out);
