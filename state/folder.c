#include "state/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

static const char *const file_names[STATE_FILE_COUNT] = {
    [STATE_CONFIG] = "egress.yaml",
    [STATE_CA_CERTIFICATE] = "ca.crt",
    [STATE_CA_KEY] = "ca.key",
    [STATE_BUNDLE] = "bundle.pem",
    [STATE_TOKENS] = "tokens.json",
    [STATE_TOKEN_JOURNAL] = "tokens.journal",
    [STATE_AUDIT_LOG] = "audit.log",
    [STATE_CONNECTION_LOG] = "connections.log",
    [STATE_ROTATION_LOCK] = "rotation.lock",
    [STATE_LEDGER] = "ledger.db",
    [STATE_DAEMON_LOG] = "daemon.log",
    [STATE_DAEMON_LOCK] = "daemon.lock",
    [STATE_CONTROL_SOCKET] = "control.sock",
    [STATE_EDIT_LOCK] = "edit.lock",
    [STATE_SANDBOXES] = "sandboxes",
    [STATE_DATA] = "data",
    [STATE_COPIES] = "copies",
    [STATE_TRUSTED] = "trusted",
    [STATE_STAND_INS] = "stand-ins",
    [STATE_IMAGES] = "images",
    [STATE_ENGINES] = "engines.json",
    [STATE_HERMES] = "hermes.json",
    [STATE_REFUSAL] = "last-refusal.log",
    [HERMES_DOTENV] = ".env",
    [HERMES_CONFIG] = "config.yaml",
};

static char *folder_from(const char *variable, const char *fallback, const char *base)
{
    const char *value = getenv(variable);
    return value && *value ? path_resolve(value, NULL) : path_resolve(fallback, base);
}

static char *paths[STATE_FILE_COUNT];

void state_relocate(void)
{
    for (size_t i = 0; i < STATE_FILE_COUNT; i++)
        release_string(&paths[i]);
}

const char *state_path(enum state_file file)
{
    if (paths[file])
        return paths[file];

    /* All at once, so that threads only ever read them. */
    paths[HERMES_FOLDER] = folder_from("HERMES_HOME", "~/.hermes", NULL);
    paths[STATE_FOLDER] = folder_from("HERMES_EGRESS_HOME", "egress", paths[HERMES_FOLDER]);
    for (size_t i = 0; i < STATE_FILE_COUNT; i++)
        if (file_names[i])
            paths[i] =
                path_join(paths[i > HERMES_FOLDER ? HERMES_FOLDER : STATE_FOLDER], file_names[i]);
    return paths[file];
}

static bool is_read_only;

void state_make_read_only(void)
{
    is_read_only = true;
}

bool state_is_read_only(void)
{
    return is_read_only;
}

static int open_folder(struct error *error)
{
    int fd = open(state_path(STATE_FOLDER), O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        error_set_errno(error, "cannot open %s", state_path(STATE_FOLDER));
    return fd;
}

bool state_prepare(struct error *error)
{
    const char *folder = state_path(STATE_FOLDER);
    struct stat status;
    if (!folder_make(folder, 0700, error))
        return false;
    if (stat(folder, &status) != 0)
        return fail_errno(error, "cannot open %s", folder);
    if (status.st_uid != geteuid())
        return fail(error,
                    "%s belongs to another user; run as that user, or set "
                    "HERMES_EGRESS_HOME to a folder of your own",
                    folder);
    if ((status.st_mode & 077) && chmod(folder, 0700) != 0)
        return fail_errno(error, "cannot make %s private", folder);
    return true;
}

/* Sets errno on failure: EWOULDBLOCK once the patience is over. */
static bool lock_within(int fd, millis patience)
{
    for (millis deadline = clock_steady() + patience; flock(fd, LOCK_EX | LOCK_NB) != 0;
         clock_sleep(2))
        if (errno != EWOULDBLOCK || clock_steady() > deadline)
            return false;
    return true;
}

/* Where folders cannot be locked, as on NFS, the state's lock has to do. */
int state_await_turn(struct error *error)
{
    int fd = is_read_only || state_prepare(error) ? open_folder(error) : -1;
    if (fd < 0 || is_read_only || lock_within(fd, SECONDS(2)) || errno != EWOULDBLOCK)
        return fd;

    if (isatty(STDERR_FILENO))
        fd_write(STDERR_FILENO, BYTES("hermes-egress: waiting for another command to finish\n"));
    while (flock(fd, LOCK_EX) != 0 && errno == EINTR)
        ;
    return fd;
}

/* Files are replaced whole, so a replica, which only reads, needs no lock. */
int state_lock(struct error *error)
{
    const char *path = state_path(STATE_EDIT_LOCK);
    if (is_read_only)
        return open_folder(error);
    if (!state_prepare(error))
        return -1;

    AUTO_FD fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && lock_within(fd, SECONDS(10)))
        return take_fd(&fd);
    if (errno == EWOULDBLOCK)
        error_set(error, false, "another hermes-egress command holds %s; let it finish", path);
    else
        error_set_errno(error, "cannot lock %s", path);
    return -1;
}

char *state_log_path(enum state_file log, size_t age)
{
    const char *path = state_path(log);
    return age ? string_format("%s.%zu", path, age) : string_copy(path);
}
