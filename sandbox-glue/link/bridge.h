/* The host's end of the stream link: a confined process that holds no key. It parses all that the
 * remote side sends, and hands each connection to the sandbox's worker. */
#pragma once

#include "base/process.h"

#define BRIDGE_COMMAND "--bridge"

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

/* Takes `stream`. With `link`, the path of a link's socket, it carries connections. With
 * `exec_request`, which is otherwise -1, it runs that command on our standard streams. */
MUST_CHECK bool bridge_start(struct bridge *bridge, int stream, const char *link, int exec_request,
                             struct error *error);

/* We get SIGIO when it reports. If the command was suspended, the bridge waits to be resumed. */
bool bridge_is_suspended(const struct bridge *bridge);
void bridge_resume(const struct bridge *bridge);

/* Once it has ended. */
enum bridge_outcome bridge_outcome(struct bridge *bridge);

/* For the user: why the stream is gone. */
const char *bridge_explain(enum bridge_outcome outcome);

/* The entry of that process; and its work, once it is confined. It takes none of the descriptors
 * but `exec_request` and `reconnector`, which may be -1, as may `reports`. */
int bridge_main(const char *link);
enum bridge_outcome bridge_serve(int stream, int exec_request, int reconnector, int signals,
                                 int reports, int *exit_code);
