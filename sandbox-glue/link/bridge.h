/* The host's end of the stream link: a confined process that holds no key. It parses all that the
 * remote side sends, and hands each connection to the sandbox's worker.
 *
 * After an upgrade, a running exec transport starts the new release's bridge. So what the two pass
 * each other has to stay compatible. */
#pragma once

#include "base/process.h"

#define BRIDGE_PROGRAM "hermes-egress-bridge"

/* What came of it. */
enum bridge_outcome {
    BRIDGE_NEVER_UP, /* the helper never spoke */
    BRIDGE_BROKEN,
    BRIDGE_SILENT,   /* the remote side stopped answering */
    BRIDGE_UNLINKED, /* no worker came */
    BRIDGE_EXITED,   /* the command has; its exit code is the bridge's */
};

/* Before that, it may report this. */
enum { BRIDGE_SUSPENDED = 100 };

struct bridge {
    pid_t pid;
    int reports;
};

/* With the second, the bridge runs that command on our standard streams. With the third too, it
 * carries the synced folders. Each of those two may be -1. */
struct bridge_ends {
    int stream, exec_request, files;
};

/* It has the bridge kill the command, and go on to its end. */
#define BRIDGE_KILL_SIGNAL SIGALRM

/* Takes the stream. With `link`, the path of a link's socket, it carries connections. */
MUST_CHECK bool bridge_start(struct bridge *bridge, struct bridge_ends ends, const char *link,
                             struct error *error);

/* We get SIGIO when it reports. If the command was suspended, the bridge waits to be resumed. */
bool bridge_is_suspended(const struct bridge *bridge);
void bridge_resume(const struct bridge *bridge);

/* Once it has ended. */
enum bridge_outcome bridge_outcome(struct bridge *bridge);

/* For the user: why the stream is gone. */
const char *bridge_explain(enum bridge_outcome outcome);

/* That process's work, once it is confined. It takes none of the descriptors but `exec_request`,
 * `files` and `reconnector`, which may be -1, as may `reports`. */
enum bridge_outcome bridge_serve(struct bridge_ends ends, int reconnector, int signals, int reports,
                                 int *exit_code);
