#include "sandbox-glue/helper/command.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/platform.h"
#include "sandbox-glue/helper/helper.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/link/mux.h"
#include "sandbox-glue/link/protocol.h"

enum { MOST_SWEEPS = 200, SWEEP_PAUSE_US = 2000 };

static int copy_of(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static bool open_terminal(struct command *command, const struct exec_request *exec_request)
{
    int ours = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    const char *path = ours >= 0 && unlockpt(ours) == 0 ? ptsname(ours) : NULL;
    int theirs = path ? open(path, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
    if (theirs < 0) {
        perror("hermes-egress: the sandbox cannot make a terminal; redirect the input to do "
               "without one");
        return false;
    }
    ioctl(ours, TIOCSWINSZ, &exec_request->window);
    command->terminal = ours;
    for (size_t i = 0; i < COUNT(command->streams); i++)
        command->streams[i] = i ? copy_of(theirs) : theirs;
    mux_open(MUX_STREAM_INPUT, (struct mux_stream_ends){-1, .to = copy_of(ours)});
    mux_open(MUX_STREAM_OUTPUT,
             (struct mux_stream_ends){copy_of(ours), -1, .handle = &command->output});
    return true;
}

static bool open_pipe(struct command *command, int stream, const char *name,
                      struct mux_stream **handle)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    bool is_input = stream == STDIN_FILENO;
    command->streams[stream] = ends[!is_input];
    mux_open(name, (struct mux_stream_ends){is_input ? -1 : ends[0], is_input ? ends[1] : -1,
                                            .handle = handle});
    return true;
}

bool command_connect(struct command *command, const struct exec_request *exec_request)
{
    command->terminal = -1;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0); /* containerd would end our input along with it */
    return (exec_request->has_terminal
                ? open_terminal(command, exec_request)
                : open_pipe(command, STDIN_FILENO, MUX_STREAM_INPUT, NULL) &&
                      open_pipe(command, STDOUT_FILENO, MUX_STREAM_OUTPUT, &command->output)) &&
           ((exec_request->has_terminal && !exec_request->keeps_errors_apart) ||
            open_pipe(command, STDERR_FILENO, MUX_STREAM_ERRORS, &command->errors)) &&
           dup2(command->streams[STDERR_FILENO], STDERR_FILENO) >= 0;
}

static bool enter_folder(const char *folder)
{
    const char *home = getenv("HOME");
    if (!folder || *folder != '~')
        return !folder || chdir(folder) == 0;
    folder += 1 + strspn(folder + 1, "/");
    return (!home || chdir(home) == 0) && (!*folder || chdir(folder) == 0);
}

int exit_code_of(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* The kernel suspends no group whose parent is in another session, so a process of ours leads the
 * terminal's session, as a shell would. Returns in its child. */
static void fork_as_job(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    pid_t job = fork();
    if (job == 0) {
        platform_die_with_parent();
        setpgid(0, 0);
        tcsetpgrp(STDIN_FILENO, getpid());
        return;
    }

    int status;
    platform_close_from(STDERR_FILENO + 1);
    while (job > 0 && waitpid(job, &status, WUNTRACED) == job) {
        if (!WIFSTOPPED(status))
            _exit(exit_code_of(status));
        kill(getppid(), COMMAND_STOPPED_SIGNAL);
    }
    _exit(EXIT_LAUNCH_FAILED);
}

/* `started` gets our process id, once that is a group's too. */
static int become(const struct command *command, const struct exec_request *exec_request,
                  int started)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    platform_die_with_parent();
    platform_restore_descriptor_limit();

    setsid();
    for (int i = 0; i < (int)COUNT(command->streams); i++)
        dup2(command->streams[i], i);
    if (exec_request->has_terminal)
        fork_as_job();

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (write(started, &(pid_t){getpid()}, sizeof(pid_t)) < 0)
        return EXIT_LAUNCH_FAILED;
    platform_close_from(STDERR_FILENO + 1);
    if (enter_folder(exec_request->folder))
        return execute(exec_request->argv);
    fprintf(stderr, "hermes-egress: cannot start in %s: %s\n", exec_request->folder,
            strerror(errno));
    return EXIT_LAUNCH_FAILED;
}

/* It is waited for, so that a signal to its group cannot come before the group does. */
bool command_start(struct command *command, const struct exec_request *exec_request)
{
    int started[2];
    if (pipe2(started, O_CLOEXEC) != 0 || (command->pid = fork()) < 0)
        return false;
    if (command->pid == 0)
        _exit(become(command, exec_request, started[1]));

    close(started[1]);
    for (size_t i = 0; i < COUNT(command->streams); i++)
        close(command->streams[i]);
    return read(started[0], &command->group, sizeof command->group) == sizeof command->group &&
           close(started[0]) == 0;
}

bool command_collect(struct command *command, int *exit_code)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == command->pid) {
            *exit_code = exit_code_of(status);
            command->pid = 0;
        }
    return command->pid == 0;
}

static bool is_our_child(pid_t pid)
{
    siginfo_t ignored;
    return pid > 0 && waitid(P_PID, (id_t)pid, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* We adopt every orphan, so each sweep brings the next generation within reach. */
void command_clear_away(void)
{
    for (int sweep = 0; sweep < MOST_SWEEPS; sweep++, usleep(SWEEP_PAUSE_US)) {
        pid_t collected;
        while ((collected = waitpid(-1, NULL, WNOHANG)) > 0)
            ;
        DIR *processes = collected == 0 ? opendir("/proc") : NULL;
        if (!processes)
            return;
        for (const struct dirent *entry; (entry = readdir(processes));) {
            pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
            if (is_our_child(pid))
                kill(pid, SIGKILL);
        }
        closedir(processes);
    }
}
