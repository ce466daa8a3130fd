/* The command, variables and files that the bridge sends for the helper to run. They last as long
 * as the helper does. */
#pragma once

#include <sys/ioctl.h>

#include "base/bytes.h"
#include "sandbox-glue/link/folder_sync.h"
#include "sandbox-glue/link/protocol.h"

struct exec_request {
    struct bytes items;
    char **argv;
    const char *folder;
    struct winsize window;
    bool has_terminal, keeps_errors_apart, needs_block;
    const char *synced_path, *synced[MOST_SYNC_ROOTS + 1], *probes[MOST_PROBES + 1];
};

/* Turns the stream until all of it has come. */
MUST_CHECK bool exec_request_receive(struct exec_request *exec_request);

/* Writes its files, and a link to this program, into `folder`. */
MUST_CHECK bool exec_request_write_files(const struct exec_request *exec_request,
                                         const char *folder);

/* Sets its variables. They speak of the usual folder and proxy, for which these are put. */
void exec_request_set_variables(const struct exec_request *exec_request, const char *folder,
                                const char *proxy);
