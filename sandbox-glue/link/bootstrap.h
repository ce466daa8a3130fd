/* Gets the helper running on a remote side that has only a POSIX shell. */
#pragma once

#include "sandbox-glue/link/transport.h"

/* The transport's command is `sh`. Sends it the helper unless it has this very one, and returns
 * once the stream is the helper's. */
MUST_CHECK bool bootstrap(const struct transport *transport, struct error *error);

/* Refuses an architecture, as uname or an engine names it, that our helper cannot run on. */
MUST_CHECK bool bootstrap_check_machine(struct bytes machine, struct error *error);
