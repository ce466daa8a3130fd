/* The bridge is a program of its own so that it loads only the libraries that it uses. Relocating
 * OpenSSL and SQLite would cost each sandbox most of a MiB. */
#include <signal.h>

#include "base/file.h"
#include "base/platform.h"
#include "proxy/confine/confinement.h"
#include "proxy/net/descriptors.h"
#include "sandbox-glue/link/bridge.h"
#include "sandbox-glue/link/foreground.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/link/link_reconnector.h"

enum { REPORTS_FD = CHILD_EXTRA_FD };

int main(int argc, char **argv)
{
    const char *link = argc > 1 ? argv[1] : NULL;
    struct descriptors fds = {{-1, -1, -1}, 0};
    char mark;
    signal(SIGPIPE, SIG_IGN);
    platform_forbid_dumps();
    platform_die_with_parent();
    platform_name_process("hermes-egress");
    platform_close_from(REPORTS_FD + 1);
    platform_allow_many_descriptors();

    /* In a session, they are the command's. */
    sigset_t signals = foreground_signals();
    sigaddset(&signals, SIGWINCH);
    sigaddset(&signals, BRIDGE_KILL_SIGNAL);
    int reconnector = link ? link_reconnector_start(link) : -1, exit_code;
    if (descriptors_receive(REPORTS_FD, &mark, 1, &fds) != 1 || fds.count == 0 ||
        (link && reconnector < 0))
        return EXIT_LAUNCH_FAILED;
    int signal_fd = fds.count > 1 ? platform_signal_file(&signals) : -1;
    if (fds.count == 1)
        sigprocmask(SIG_UNBLOCK, &signals, NULL);

    confinement_enter(CONFINED_BRIDGE);
    char outcome =
        (char)bridge_serve((struct bridge_ends){fds.items[0], fds.items[1], fds.items[2]},
                           reconnector, signal_fd, REPORTS_FD, &exit_code);
    fd_write(REPORTS_FD, bytes_at(&outcome, 1));
    return exit_code;
}
