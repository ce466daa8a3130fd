#include "base/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/platform.h"

#define MOST_ERRORS (8 * KIB)
#define MOST_OUTPUT (16 * MIB)

enum { LOOK_INTERVAL = 10 };

static atomic_bool is_abandoned;

void capture_abandon_all(void)
{
    is_abandoned = true;
}

/* Reads what there is, and keeps it while `kept` is within `limit`. True if there was any. */
static bool collect(struct pollfd *pipe, struct buf *kept, size_t limit)
{
    if (!pipe->revents)
        return false;
    ssize_t count = read(pipe->fd, buf_reserve(kept, 4 * KIB), 4 * KIB);
    if (count == 0 || (count < 0 && errno != EINTR))
        pipe->fd = -1;
    if (count > 0 && buf_len(kept) <= limit)
        buf_commit(kept, (size_t)count);
    return count > 0;
}

/* The program's end counts, not its pipes': it may leave an agent behind that holds them open. */
static bool follow(pid_t *pid, struct pollfd pipes[2], struct capture *capture, struct error *error)
{
    for (millis deadline = clock_steady() + capture->time_limit;;) {
        int status;
        if (*pid && waitpid(*pid, &status, WNOHANG) == *pid) {
            capture->exit_code = process_exit_code(status);
            *pid = 0;
        }
        bool is_open = pipes[0].fd >= 0 || pipes[1].fd >= 0;
        poll(pipes, 2, !*pid ? 0 : is_open ? LOOK_INTERVAL : 1);
        bool wrote = collect(&pipes[0], &capture->output, capture->most_output);
        bool complained = collect(&pipes[1], &capture->errors, MOST_ERRORS);

        if (buf_len(&capture->output) > capture->most_output)
            return fail(error, "it wrote more than %zu KiB", capture->most_output / KIB);
        if (!*pid && !wrote && !complained)
            return true;
        if ((capture->time_limit && clock_steady() > deadline) || is_abandoned)
            return fail(error, "it did not finish within %g s", (double)capture->time_limit / 1000);
    }
}

static bool make_pipe(int *reader, int *writer)
{
    int ends[2] = {-1, -1};
    bool made = platform_pipe(ends, BLOCKING);
    *reader = ends[0];
    *writer = ends[1];
    return made;
}

bool capture_run(const struct child *wanted, struct capture *capture, struct error *error)
{
    AUTO_FD output = -1;
    AUTO_FD errors = -1;
    AUTO_FD its_output = -1;
    AUTO_FD its_errors = -1;
    AUTO_FD one_end = -1;
    AUTO_FD other_end = -1;
    if (!make_pipe(&output, &its_output) || !make_pipe(&errors, &its_errors) ||
        !make_pipe(&one_end, &other_end))
        return fail_errno(error, "cannot run %s", wanted->argv[0]);

    pid_t pid;
    struct child child = *wanted;
    child.in = child.in.kind == FD_GIVEN ? child.in : CHILD_NULL;
    child.out = CHILD_FD(its_output);
    child.err = CHILD_FD(its_errors);
    if (!process_start(&child, &pid, error))
        return false;
    platform_kill_group_with_us((int[]){one_end, other_end}, child.own_group ? pid : 0);
    release_fd(&its_output);
    release_fd(&its_errors);

    struct pollfd pipes[] = {{output, POLLIN, 0}, {errors, POLLIN, 0}};
    bool has_finished = follow(&pid, pipes, capture, error);
    platform_kill_group_with_us((int[]){one_end, other_end}, 0);
    if (has_finished)
        return true;
    if (pid) {
        kill(child.own_group ? -pid : pid, SIGKILL);
        process_wait(pid);
    }
    return fail_in(error, "%s was ended", wanted->argv[0]);
}

void capture_free(struct capture *capture)
{
    buf_free(&capture->output);
    buf_free(&capture->errors);
}

bool capture_output(const struct child *child, struct buf *out, struct error *error)
{
    AUTO_CAPTURE capture = {.most_output = MOST_OUTPUT, .output.care = out->care};
    if (!capture_run(child, &capture, error))
        return false;
    if (capture.exit_code == 0) {
        buf_add(out, buf_view(&capture.output));
        return true;
    }
    return buf_len(&capture.errors)
               ? fail(error, "%.*s", BYTES_ARG(bytes_trim(buf_view(&capture.errors))))
               : fail(error, "%s exited with %d", child->argv[0], capture.exit_code);
}

bool capture_own_command(strv argv, struct buf *out, struct error *error)
{
    struct error cause;
    if (capture_output(&(struct child){argv, .program = platform_own_image()}, out, &cause))
        return true;
    struct bytes reason = bytes_of(cause.text);
    bytes_skip(&reason, "hermes-egress: ");
    return fail(error, "%.*s", BYTES_ARG(reason));
}
