#include "sandbox-glue/link/transport.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/platform.h"

#define PATIENCE SECONDS(3)

bool transport_start(struct transport *transport, struct child child, bool is_quiet,
                     struct error *error)
{
    int stream[2] = {-1, -1}, complaints[2] = {-1, -1};
    bool has_ends = platform_socket_pair(stream, BLOCKING) &&
                    (!is_quiet || platform_pipe(complaints, NONBLOCKING));
    AUTO_FD their_stream = stream[1];
    AUTO_FD their_complaints = complaints[1];
    *transport = (struct transport){child.argv[0], 0, stream[0], complaints[0], PATIENCE};

    child.in = child.out = CHILD_FD(their_stream);
    if (is_quiet)
        child.err = CHILD_FD(their_complaints);
    child.own_group = true;
    return has_ends ? process_start(&child, &transport->pid, error)
                    : fail_errno(error, "cannot run %s", child.argv[0]);
}

static int await_end(pid_t pid, millis patience)
{
    int status;
    for (millis deadline = clock_steady() + patience; clock_steady() < deadline; clock_sleep(2))
        if (waitpid(pid, &status, WNOHANG) == pid)
            return process_exit_code(status);
    kill(-pid, SIGKILL);
    return process_wait(pid);
}

int transport_end(struct transport *transport, struct buf *complaints)
{
    release_fd(&transport->stream);
    int exit_code = transport->pid > 0 ? await_end(transport->pid, transport->patience) : 0;
    transport->pid = 0;

    ssize_t count = transport->complaints < 0
                        ? 0
                        : read(transport->complaints, buf_reserve(complaints, 16 * KIB), 16 * KIB);
    if (count > 0)
        buf_commit(complaints, (size_t)count);
    release_fd(&transport->complaints);
    return exit_code;
}
