#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool fd_write(int fd, struct bytes data)
{
    while (data.len) {
        ssize_t written = write(fd, data.ptr, data.len);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0)
            bytes_take(&data, (size_t)written);
    }
    return true;
}

bool fd_read(int fd, size_t limit, struct buf *out)
{
    struct stat status;
    size_t size = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    size = size > limit ? 0 : size;
    buf_reserve(out, size + 4 * KIB);
    for (size_t total = 0; total <= limit;) {
        size_t room = total < size ? size - total : size_max(4 * KIB, (total - size) / 2);
        ssize_t count = read(fd, buf_reserve(out, room), room);
        if (count == 0)
            return true;
        if (count < 0 && errno != EINTR)
            return false;
        if (count > 0) {
            buf_commit(out, (size_t)count);
            total += (size_t)count;
        }
    }
    errno = EFBIG;
    return false;
}

bool file_exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

bool folder_exists(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

uint64_t file_stamp(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;

    /* A named pipe's times change whenever it is read. */
    bool is_regular = S_ISREG(status.st_mode);
    const int64_t parts[] = {(int64_t)status.st_ino, status.st_size, status.st_ctim.tv_sec,
                             status.st_ctim.tv_nsec};
    uint64_t stamp = 0;
    for (size_t i = 0; i < (is_regular ? COUNT(parts) : 1); i++)
        stamp = (stamp + (uint64_t)parts[i]) * 0x9e3779b97f4a7c15;
    return stamp ? stamp : 1;
}

/* A named pipe reads as empty until its writer has opened it, so each read waits for poll(). */
static bool read_until(int fd, size_t limit, millis deadline, struct buf *out)
{
    for (size_t start = buf_len(out);;) {
        millis left = deadline - clock_steady();
        int ready = left > 0 ? poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)left) : 0;
        if (ready == 0)
            errno = ETIMEDOUT;
        if (ready > 0 && fd_read(fd, limit - (buf_len(out) - start), out))
            return true;
        if (errno != EAGAIN && errno != EINTR)
            return false;
    }
}

bool file_read(const char *path, size_t limit, struct buf *out, struct error *error)
{
    return file_read_within(path, limit, 0, out, error);
}

bool file_read_within(const char *path, size_t limit, millis patience, struct buf *out,
                      struct error *error)
{
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    patience = clock_sooner(patience ? patience : SECONDS(30), INT_MAX);
    if (fd >= 0 && read_until(fd, limit, clock_steady() + patience, out))
        return true;
    if (errno == ETIMEDOUT)
        return fail(error,
                    "reading %s timed out after %g s. If it is a named pipe, start or unlock the "
                    "program that writes to it",
                    path, (double)patience / 1000);
    if (errno == EFBIG)
        return fail_usage(error, "%s is larger than the limit of %zu %s; is it the right file?",
                          path, limit / (limit < MIB ? KIB : MIB), limit < MIB ? "KiB" : "MiB");
    return fail_errno(error, "cannot read %s", path);
}

bool file_read_optional(const char *path, size_t limit, struct buf *out, struct error *error)
{
    return file_read(path, limit, out, error) || error->number == ENOENT;
}

static bool write_new(const char *path, struct bytes data, mode_t mode, bool durable)
{
    AUTO_FD fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return fd >= 0 && fchmod(fd, mode) == 0 && fd_write(fd, data) && (!durable || fsync(fd) == 0);
}

bool file_create(const char *path, struct bytes data, mode_t mode, struct error *error)
{
    return write_new(path, data, mode, false) || fail_errno(error, "cannot write %s", path);
}

struct draft {
    char *target, *path;
};

/* A file's draft always has the same name, so that the next one replaces any that a crash left.
 * Only a file that is written twice needs a second name. */
static bool write_draft(const struct file_content *first, const struct file_content *file,
                        struct draft *draft)
{
    size_t repeats = 0;
    for (; first < file; first++)
        repeats += string_is(first->path, file->path);

    char *real = realpath(file->path, NULL);
    draft->target = real ? real : string_copy(file->path);
    draft->path = string_format("%s.%.0zuhermes-egress-draft", draft->target, repeats);

    struct stat status;
    if (real && stat(real, &status) == 0 && !S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
        return false;
    }
    unlink(draft->path);
    return write_new(draft->path, file->data, file->mode, true);
}

static bool commit_draft(const struct draft *draft)
{
    if (rename(draft->path, draft->target) != 0)
        return false;
    AUTO_STRING *folder = path_folder(draft->target);
    AUTO_FD fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        fsync(fd);
    return true;
}

static bool fail_to_write(const char *path, struct error *error)
{
    if (errno == ESPIPE)
        return fail(
            error, "%s is a named pipe or a device; make the change where it is served from", path);
    return fail_errno(error, "cannot write %s", path);
}

bool files_replace(const struct file_content *files, size_t count, struct error *error)
{
    struct draft *drafts = allocate(count * sizeof *drafts);
    bool is_done = true;
    for (size_t i = 0; is_done && i < count; i++)
        is_done = write_draft(files, &files[i], &drafts[i]) || fail_to_write(files[i].path, error);
    for (size_t i = 0; is_done && i < count; i++)
        is_done = commit_draft(&drafts[i]) || fail_to_write(files[i].path, error);

    for (size_t i = 0; i < count && drafts[i].path; i++) {
        if (!is_done)
            unlink(drafts[i].path);
        free(drafts[i].target);
        free(drafts[i].path);
    }
    free(drafts);
    return is_done;
}

bool file_replace(const char *path, struct bytes data, mode_t mode, struct error *error)
{
    return files_replace(&(struct file_content){path, data, mode}, 1, error);
}

bool folder_make(const char *path, mode_t mode, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) || fail(error, "%s is not a folder; move it away", path);

    AUTO_STRING *parent = path_folder(path);
    if (!string_is(parent, path) && !folder_make(parent, 0700, error))
        return false;
    if (mkdir(path, mode) == 0 ? chmod(path, mode) != 0 : errno != EEXIST)
        return fail_errno(error, "cannot make the folder %s", path);
    return true;
}

char *path_join(const char *folder, const char *name)
{
    return string_format("%s%s%s", folder, bytes_ends(bytes_of(folder), "/") ? "" : "/", name);
}

char *path_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return string_copy(".");
    return bytes_copy(bytes_at(path, size_max(1, (size_t)(slash - path))));
}

static const char *home_folder(void)
{
    const char *home = getenv("HOME");
    if (home && *home)
        return home;
    const struct passwd *user = getpwuid(getuid());
    return user ? user->pw_dir : "/";
}

char *path_resolve(const char *path, const char *base)
{
    struct bytes rest = bytes_of(path);
    while (rest.len > 1 && bytes_ends(rest, "/"))
        rest.len--;

    if (bytes_starts(rest, "/"))
        return bytes_copy(rest);
    if (bytes_is(rest, "~") || bytes_starts(rest, "~/"))
        return string_format("%s%.*s", home_folder(), BYTES_ARG(bytes_from(rest, 1)));

    AUTO_STRING *current = base ? NULL : getcwd(NULL, 0);
    AUTO_STRING *name = bytes_copy(rest);
    return path_join(base ? base : current ? current : "/", name);
}
