/* The stream link of a container: a process on the host that runs the engine's `exec -i` and a
 * bridge. The container's own output could not carry it, as a log driver would write that to disk.
 */
#pragma once

#include "sandbox-glue/launch/injected_files.h"
#include "state/sandbox_spec.h"

#define EXEC_TRANSPORT_COMMAND "--carrier"

/* Copies our files into a container that has been created. */
MUST_CHECK bool exec_transport_inject(const char *engine, const char *container,
                                      const char *sandbox, const struct injection *how,
                                      struct error *error);

/* Starts one unless the sandbox has one. It waits for the container to start, and ends with it. A
 * lasting one outlives us, and keeps what it has to say for exec_transport_take_failure(). */
MUST_CHECK bool exec_transport_ensure(const char *engine, const char *container,
                                      const char *sandbox, bool is_lasting, struct error *error);

/* These two do nothing unless a lasting sandbox's spec says `streams`. The first copies our files
 * in again, if the container is about to start or one of them holds a token. The second ensures a
 * exec transport, and waits until the container's clients can connect. */
MUST_CHECK bool exec_transport_reinject(const char *engine, const struct sandbox_spec *spec,
                                        const char *sandbox, const struct mounts *mounts,
                                        bool will_start, struct error *error);
MUST_CHECK bool exec_transport_connect(const char *engine, const struct sandbox_spec *spec,
                                       const char *sandbox, struct error *error);

/* Why the last stream ended before its container did, or NULL. It is told once. */
char *exec_transport_take_failure(const char *sandbox);

/* The entry of that process: ENGINE CONTAINER SANDBOX [lasting]. */
int exec_transport_main(char **argv);
