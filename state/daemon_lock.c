#include "state/daemon_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "state/folder.h"

/* Closing any other descriptor of the file would free the lock too. */
static int held = -1;

static bool lock(int fd, short type)
{
    return fcntl(fd, F_SETLK, &(struct flock){.l_type = type}) == 0;
}

bool daemon_lock_fail_taken(struct error *error)
{
    error_set(error, false, "the daemon is already running; `hermes-egress stop` stops it");
    error->number = EAGAIN;
    return false;
}

static bool hold(bool is_alone, struct error *error)
{
    const char *path = state_path(STATE_DAEMON_LOCK);
    AUTO_FD fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(error, "cannot open %s", path);
    if ((!is_alone || lock(fd, F_WRLCK)) && lock(fd, F_RDLCK))
        return (held = take_fd(&fd)) >= 0;
    if (errno != EACCES && errno != EAGAIN)
        return fail_errno(error, "cannot lock %s", path);

    return daemon_lock_fail_taken(error);
}

bool daemon_lock_claim(struct error *error)
{
    return hold(true, error);
}

bool daemon_lock_join(struct error *error)
{
    return hold(false, error);
}

pid_t daemon_lock_holder(void)
{
    AUTO_FD opened = held < 0 ? open(state_path(STATE_DAEMON_LOCK), O_RDONLY | O_CLOEXEC) : -1;
    struct flock lock = {.l_type = F_WRLCK};
    if (fcntl(held < 0 ? opened : held, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
        return 0;
    return lock.l_pid > 0 ? lock.l_pid : -1;
}

bool daemon_lock_is_lost(void)
{
    struct stat ours, named;
    if (held < 0 || fstat(held, &ours) != 0)
        return false;
    if (stat(state_path(STATE_DAEMON_LOCK), &named) != 0)
        return errno == ENOENT || errno == ENOTDIR;
    return named.st_ino != ours.st_ino || named.st_dev != ours.st_dev;
}
