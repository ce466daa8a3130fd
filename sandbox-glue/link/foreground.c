#include "sandbox-glue/link/foreground.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/platform.h"
#include "sandbox-glue/link/inside.h"

static const int passed_on[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};

static struct {
    void (*call)(const void *what);
    const void *what;
} each_second;

void foreground_each_second(void (*call)(const void *what), const void *what)
{
    each_second.call = call;
    each_second.what = what;
}

sigset_t foreground_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT(passed_on); i++)
        sigaddset(&signals, passed_on[i]);
    return signals;
}

static sigset_t awaited(void)
{
    sigset_t signals = foreground_signals();
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGIO);
    return signals;
}

void foreground_begin(void)
{
    sigset_t signals = awaited();
    sigprocmask(SIG_BLOCK, &signals, NULL);
}

void foreground_end(void)
{
    sigset_t signals = awaited();
    while (platform_await_signal(&signals, &(struct timespec){0}, &(bool){0}))
        ;
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

int foreground_pending_signal(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT(passed_on); i++)
        if (sigismember(&pending, passed_on[i]))
            return passed_on[i];
    return 0;
}

/* What is typed at the terminal reaches the whole process group, the child included. */
static void pass_on(struct foreground_child *foreground, int number, bool is_typed)
{
    foreground->was_signalled = true;
    if (foreground->pass_on)
        foreground->pass_on(foreground->what, number);
    else if (!is_typed || number == SIGHUP)
        kill(foreground->pid, number);
}

static void await_signal(struct foreground_child *foreground, millis patience)
{
    sigset_t signals = awaited();
    bool is_typed = false;
    int number = platform_await_signal(
        &signals, &(struct timespec){patience / 1000, patience % 1000 * 1000000}, &is_typed);
    if (number == SIGIO && foreground->hear)
        foreground->hear(foreground->what);
    else if (number && number != SIGIO && number != SIGCHLD)
        pass_on(foreground, number, is_typed);
}

bool foreground_wait(struct foreground_child *foreground, int *exit_code, struct error *error)
{
    millis deadline = clock_steady() + foreground->time_limit;
    bool is_late = false;
    int status = 0;

    platform_return_spare_memory(); /* all that preparing the sandbox took */
    while (waitpid(foreground->pid, &status, WNOHANG) == 0) {
        millis left = foreground->time_limit ? deadline - clock_steady() : HOURS(1);
        if (each_second.call) {
            each_second.call(each_second.what);
            left = left < SECONDS(1) ? left : SECONDS(1);
        }
        if (left <= 0) {
            is_late = true;
            foreground->end(foreground->what);
            deadline = clock_steady() + SECONDS(1); /* it may not have been there to end yet */
        } else {
            await_signal(foreground, left);
        }
    }
    *exit_code = is_late ? EXIT_TIMED_OUT : process_exit_code(status);
    return !is_late || fail(error,
                            "the command timed out after %g s, and was ended; --timeout or "
                            "sandbox.timeout sets that",
                            (double)foreground->time_limit / 1000);
}

struct cleanup_process cleanup_process_start(void (*clean_up)(const void *what), const void *what)
{
    int ends[2] = {-1, -1};
    pid_t pid = platform_pipe(ends, BLOCKING) ? fork() : -1;
    if (pid != 0) {
        release_fd(&ends[0]);
        return (struct cleanup_process){pid, ends[1]};
    }

    process_detach(ends[0]);
    char dismissed;
    if (read(STDIN_FILENO, &dismissed, 1) != 1)
        clean_up(what);
    _exit(0);
}

void cleanup_process_stop(struct cleanup_process *cleanup_process)
{
    if (cleanup_process->pid > 0 && fd_write(cleanup_process->lifeline, BYTES("!")))
        process_wait(cleanup_process->pid);
    release_fd(&cleanup_process->lifeline);
}
