#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sodium.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/platform.h"

static void arrange_descriptors(const struct child *child, posix_spawn_file_actions_t *actions)
{
    const struct child_fd fds[] = {child->in, child->out, child->err, child->extra};
    for (int i = 0; i < (int)COUNT(fds); i++) {
        if (fds[i].kind == FD_NULL)
            posix_spawn_file_actions_addopen(actions, i, "/dev/null", O_RDWR, 0);
        else if (fds[i].kind == FD_GIVEN)
            posix_spawn_file_actions_adddup2(actions, fds[i].fd, i);
    }
    if (child->folder)
        posix_spawn_file_actions_addchdir_np(actions, child->folder);
}

static void arrange_signals(const struct child *child, posix_spawnattr_t *attributes)
{
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setflags(attributes, (short)(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                 (child->own_group ? POSIX_SPAWN_SETPGROUP : 0)));
}

bool process_start(const struct child *child, pid_t *pid, struct error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    arrange_descriptors(child, &actions);
    arrange_signals(child, &attributes);

    int result = posix_spawnp(pid, child->program ? child->program : child->argv[0], &actions,
                              &attributes, (char *const *)child->argv,
                              child->environment ? (char *const *)child->environment : environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = result;
    return result == 0 || fail_errno(error, "cannot run %s", child->argv[0]);
}

int process_exit_code(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int process_wait(pid_t pid)
{
    int status;
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return 1;
    return process_exit_code(status);
}

char *process_find(const char *name)
{
    for (struct bytes folders = bytes_of(getenv("PATH")); folders.len;) {
        struct bytes folder = bytes_cut(&folders, ':');
        char *path = string_format("%.*s/%s", BYTES_ARG(folder), name);
        struct stat status;
        if (folder.len && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            access(path, X_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

void process_detach(int input)
{
    int nothing = open("/dev/null", O_RDWR);
    dup2(input, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    dup2(nothing, STDERR_FILENO);
    platform_close_from(STDERR_FILENO + 1);
    setsid();
}

void process_hide_arguments(char **argv)
{
    for (; *argv; argv++)
        sodium_memzero(*argv, strlen(*argv));
}
