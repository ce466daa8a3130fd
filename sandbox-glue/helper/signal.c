/* An engine's `exec` passes no signal on, so the launcher sends us in after the command. A command
 * can change all that would tell it from others, so one of us stays beside it, to be found. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sandbox-glue/helper/helper.h"
#include "sandbox-glue/link/inside.h"

enum { SEARCHES = 100, SEARCH_PAUSE_US = 20000 };

/* Replacing a file on the host, as `git config` does, detaches the mount that covered it. */
static bool is_still_read_only(const char *path)
{
    struct statvfs status;
    if (statvfs(path, &status) == 0 && status.f_flag & ST_RDONLY)
        return true;
    fprintf(stderr,
            "hermes-egress: %s was replaced on the host, so it is no longer read-only in this "
            "sandbox. Check that file, and end the sandbox's other commands; the next one then has "
            "it protected again\n",
            path);
    return false;
}

/* Signals go to our whole group, which an interactive shell leaves. */
static int await_command(pid_t command, const sigset_t *signals)
{
    int status;
    while (waitpid(command, &status, WNOHANG) != command) {
        int number = sigwaitinfo(signals, NULL);
        if (number > 0 && number != SIGCHLD && getpgid(command) != getpgrp())
            kill(command, number);
    }
    return exit_code_of(status);
}

int serve_exec_request(char **argv)
{
    for (argv++; *argv && strcmp(*argv, "--") != 0; argv++)
        if (!is_still_read_only(*argv))
            return EXIT_LAUNCH_FAILED;
    if (!argv[0] || !argv[1])
        return EXIT_LAUNCH_FAILED;

    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t command = fork();
    if (command > 0)
        return await_command(command, &all);
    if (command < 0) {
        perror("hermes-egress: cannot start a process in the sandbox");
        return EXIT_LAUNCH_FAILED;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return execute(argv + 1);
}

static bool runs_command(pid_t pid, const char *id)
{
    static const char job[] = INSIDE_HELPER "\0attend";
    char path[64], arguments[128];
    snprintf(path, sizeof path, "/proc/%ld/cmdline", (long)pid);
    return read_file(path, arguments, sizeof arguments) > sizeof job &&
           memcmp(arguments, job, sizeof job) == 0 && strcmp(arguments + sizeof job, id) == 0;
}

static pid_t find_target(const char *id)
{
    pid_t found = 0;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; !found && processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 1 && runs_command(pid, id))
            found = pid;
    }
    if (processes)
        closedir(processes);
    return found;
}

/* We may have overtaken the command on the way in. */
int send_signal(char **argv)
{
    pid_t target = 0;
    for (int i = 0; i < SEARCHES && !(target = find_target(argv[0])); i++)
        usleep(SEARCH_PAUSE_US);

    pid_t group = target ? getpgid(target) : 0;
    return !target || kill(group > 1 ? -group : target, (int)strtol(argv[1], NULL, 10)) != 0;
}
