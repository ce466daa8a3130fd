/* The stream link of a container: a process on the host that runs the engine's `exec -i` and a
 * bridge. The container's own output could not carry it, as a log driver would write that to disk.
 */
#pragma once

#include "base/json.h"
#include "sandbox-glue/launch/injected_files.h"

#define CARRIER_COMMAND "--carrier"

/* Copies our files into a container that has been created. */
MUST_CHECK bool carrier_furnish(const char *engine, const char *container, const char *sandbox,
                                const struct furnishing *how, struct error *error);

/* Starts one unless the sandbox has one. It waits for the container to start, and ends with it. A
 * lasting one outlives us, and keeps what it has to say for carrier_take_news(). */
MUST_CHECK bool carrier_ensure(const char *engine, const char *container, const char *sandbox,
                               bool is_lasting, struct error *error);

/* These two do nothing unless a lasting sandbox's record says `streams`. The first copies our files
 * in again, if the container is about to start or one of them holds a token. The second ensures a
 * carrier, and waits until the container's clients can connect. */
MUST_CHECK bool carrier_refurnish(const char *engine, const cJSON *record, const char *sandbox,
                                  const struct mounts *mounts, bool will_start,
                                  struct error *error);
MUST_CHECK bool carrier_connect(const char *engine, const cJSON *record, const char *sandbox,
                                struct error *error);

/* Why the last stream ended before its container did, or NULL. It is told once. */
char *carrier_take_news(const char *sandbox);

/* The entry of that process: ENGINE CONTAINER SANDBOX [lasting]. */
int carrier_main(char **argv);
