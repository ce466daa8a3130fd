/* A launcher's side of the bridge. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/platform.h"
#include "proxy/confine/confinement.h"
#include "proxy/net/descriptors.h"
#include "sandbox-glue/link/bridge.h"
#include "sandbox-glue/link/helper_path.h"

bool bridge_start(struct bridge *bridge, struct bridge_ends given, const char *link,
                  struct error *error)
{
    AUTO_FD taken = given.stream;
    int exec_request = given.exec_request;
    int ends[2];
    AUTO_STRING *program = installed_file_find(BRIDGE_PROGRAM, error);
    if (!program)
        return false;
    if (!platform_socket_pair(ends, BLOCKING))
        return fail_errno(error, "cannot start the bridge");
    AUTO_FD ours = ends[0];
    AUTO_FD theirs = ends[1];

    AUTO_STRVEC environment = {0};
    confinement_environment(&environment);
    struct child child = {STRV(BRIDGE_PROGRAM, link), program, strvec_items(&environment),
                          .extra = CHILD_FD(theirs)};
    if (exec_request < 0)
        child.in = child.out = CHILD_NULL;
    if (descriptors_send(ours, "", 1,
                         &(struct descriptors){{taken, exec_request, given.files},
                                               1U + (exec_request >= 0) + (given.files >= 0)}) != 1)
        return fail_errno(error, "cannot start the bridge");
    if (exec_request >= 0 &&
        (fcntl(ours, F_SETOWN, getpid()) != 0 || fcntl(ours, F_SETFL, O_ASYNC) != 0))
        return fail_errno(error, "cannot start the bridge");
    if (!process_start(&child, &bridge->pid, error))
        return false;
    bridge->reports = take_fd(&ours);
    return true;
}

bool bridge_is_suspended(const struct bridge *bridge)
{
    char report;
    return recv(bridge->reports, &report, 1, MSG_DONTWAIT | MSG_PEEK) == 1 &&
           report == BRIDGE_SUSPENDED && recv(bridge->reports, &report, 1, 0) == 1;
}

void bridge_resume(const struct bridge *bridge)
{
    send(bridge->reports, "", 1, MSG_NOSIGNAL);
}

enum bridge_outcome bridge_outcome(struct bridge *bridge)
{
    unsigned char outcome;
    bool has_told = recv(bridge->reports, &outcome, 1, MSG_DONTWAIT) == 1;
    release_fd(&bridge->reports);
    return has_told && outcome <= BRIDGE_EXITED ? outcome : BRIDGE_BROKEN;
}

const char *bridge_explain(enum bridge_outcome outcome)
{
    static const char *const reasons[] = {
        [BRIDGE_NEVER_UP] = "the sandbox did not start",
        [BRIDGE_BROKEN] = "the stream to the sandbox broke, so its tokens no longer work",
        [BRIDGE_SILENT] = "the sandbox has not answered for 30 s, so its stream is given up and "
                          "its tokens no longer work",
        [BRIDGE_UNLINKED] = "the daemon did not take the link; see `hermes-egress status`",
        [BRIDGE_EXITED] = "the command has ended",
    };
    return reasons[outcome];
}
