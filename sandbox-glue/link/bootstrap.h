/* Gets the helper running on a remote side that has only a POSIX shell. */
#pragma once

#include "sandbox-glue/link/transport.h"

/* The transport's command is `sh`. Sends it the helper unless it has this very one, and returns
 * once the stream is the helper's. */
MUST_CHECK bool bootstrap(const struct transport *transport, struct error *error);

/* For a transport that starts the helper by itself, and then says so, or says why it cannot. */
MUST_CHECK bool bootstrap_await(const struct transport *transport, struct error *error);
