/* The remote end of a copy: receives the host's folders, and sends their changes back. A thread
 * does that, while the main one turns the stream. */
#pragma once

#include "sandbox-glue/helper/exec_request.h"

/* Each does nothing if the request has no folders. `turn` waits for the stream or for `own`, and is
 * false once waiting is pointless. The first says why it fails, and returns once they are here. */
MUST_CHECK bool synced_folders_fetch(const struct exec_request *exec_request,
                                     bool (*turn)(int own));

/* Sends the last changes, and removes the folders. */
void synced_folders_return(bool (*turn)(int own));
