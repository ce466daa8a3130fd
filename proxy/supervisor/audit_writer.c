#include "proxy/supervisor/audit_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "proxy/supervisor/jobs.h"
#include "state/daemon_lock.h"
#include "state/folder.h"

static struct {
    int fd;
    ino_t inode;
    bool is_failing;
    uint64_t lost, lost_before; /* in all, and before the present failure */
} audit = {.fd = -1};

bool audit_log_open(struct error *error)
{
    const char *path = state_path(STATE_AUDIT_LOG);
    AUTO_FD fd = state_is_read_only() ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                      : open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail_errno(error, "cannot open %s", path);

    audit_log_close();
    audit.fd = take_fd(&fd);
    audit.inode = status.st_ino;
    return true;
}

/* From the oldest on, so that wherever this is cut short no file is overwritten but the oldest. */
static void rotate(size_t kept)
{
    for (size_t age = MOST_AUDIT_FILES; age > 0; age--) {
        AUTO_STRING *from = state_audit_log_path(age - 1);
        AUTO_STRING *to = state_audit_log_path(age);
        /* The last close of a large file is what takes the time. */
        int oldest = age >= kept ? open(to, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
        if (age > kept)
            unlink(to);
        else if (rename(from, to) != 0 && errno != ENOENT && !audit.is_failing)
            log_line("cannot rotate %s: %m", from);
        if (oldest >= 0)
            job_close(oldest);
    }
}

/* A file that has been moved away, by us or by logrotate, is followed by a new one. */
static void make_room(size_t size, const struct limits *limits)
{
    struct error error;
    struct stat status;
    bool is_ours = stat(state_path(STATE_AUDIT_LOG), &status) == 0 && status.st_ino == audit.inode;
    if (!is_ours && daemon_lock_is_lost())
        return;
    bool is_full = is_ours && status.st_size && (size_t)status.st_size + size > limits->audit_bytes;
    if (is_full)
        rotate(limits->audit_files);
    if ((is_full || !is_ours) && !audit_log_open(&error) && !audit.is_failing)
        log_line("%s", error.text);
}

static void note_loss(struct bytes lines)
{
    if (!audit.is_failing) {
        log_line("cannot write the audit log, so records are being lost: %m");
        audit.lost_before = audit.lost;
    }
    audit.is_failing = true;
    for (; lines.len; bytes_cut(&lines, '\n'))
        audit.lost++;
}

static void append(struct bytes lines)
{
    off_t end = lseek(audit.fd, 0, SEEK_END);
    if (fd_write(audit.fd, lines)) {
        if (audit.is_failing)
            log_line("the audit log is written again; %" PRIu64 " records were lost",
                     audit.lost - audit.lost_before);
        audit.is_failing = false;
        return;
    }

    /* Half a line would spoil the next one too. */
    bool was_failing = audit.is_failing;
    note_loss(lines);
    if (end >= 0 && ftruncate(audit.fd, end) != 0 && !was_failing)
        log_line("the audit log may end in half a record");
}

/* As many whole lines as fit in that size, but at least one. */
static struct bytes take_lines(struct bytes *lines, size_t size)
{
    struct bytes rest = *lines;
    size_t length = 0;
    while (rest.len && lines->len > size) {
        bytes_cut(&rest, '\n');
        if (length && lines->len - rest.len > size)
            break;
        length = lines->len - rest.len;
    }
    return bytes_take(lines, length ? length : lines->len);
}

void audit_log_write(struct bytes lines, const struct limits *limits)
{
    while (lines.len) {
        struct bytes batch = take_lines(&lines, limits->audit_bytes);
        if (!state_is_read_only())
            make_room(batch.len, limits);
        append(batch);
    }
}

uint64_t audit_log_lost(void)
{
    return audit.lost;
}

void audit_log_close(void)
{
    release_fd(&audit.fd);
}
