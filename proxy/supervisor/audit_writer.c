#include "proxy/supervisor/audit_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "proxy/supervisor/audit_rotation.h"
#include "proxy/supervisor/context.h"
#include "state/daemon_lock.h"
#include "state/folder.h"

enum { DELAY = 100 };
#define MOST_WAITING (16 * MIB) /* while a merge runs; beyond that, the loop waits for it */

static struct log {
    enum state_file file;
    int replicas_fd, fd;
    ino_t inode;
    bool is_failing;
    uint64_t lost, lost_before; /* in all, and before the present failure */
    struct buf waiting;
} logs[AUDIT_LOG_COUNT] = {
    [AUDIT_REQUESTS] = {STATE_AUDIT_LOG, STDOUT_FILENO, .fd = -1},
    [AUDIT_CONNECTIONS] = {STATE_CONNECTION_LOG, STDERR_FILENO, .fd = -1},
};

static struct timer delay;

static bool open_log(struct log *log, struct error *error)
{
    const char *path = state_path(log->file);
    AUTO_FD fd = state_is_read_only() ? fcntl(log->replicas_fd, F_DUPFD_CLOEXEC, 0)
                                      : open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail_errno(error, "cannot open %s", path);

    release_fd(&log->fd);
    log->fd = take_fd(&fd);
    log->inode = status.st_ino;
    return true;
}

bool audit_log_open(struct error *error)
{
    return open_log(&logs[AUDIT_REQUESTS], error) && open_log(&logs[AUDIT_CONNECTIONS], error);
}

/* A file that has been moved away, by us or by logrotate, is followed by a new one. False if the
 * records had better wait. */
static bool make_room(struct log *log, size_t size, const struct limits *limits, bool is_urgent)
{
    struct error error;
    struct stat status;
    bool is_ours = stat(state_path(log->file), &status) == 0 && status.st_ino == log->inode;
    if (!is_ours && daemon_lock_is_lost())
        return true;
    bool is_full = is_ours && status.st_size && (size_t)status.st_size + size > limits->audit_bytes;
    if (is_full && !is_urgent && audit_rotation_would_wait())
        return false;
    if (is_full && !audit_rotate(log->file, limits, &error) && !log->is_failing)
        log_line("%s", error.text);
    if ((is_full || !is_ours) && !open_log(log, &error) && !log->is_failing)
        log_line("%s", error.text);
    return true;
}

static const char *title_of(const struct log *log)
{
    return log->file == STATE_AUDIT_LOG ? "the audit log" : "the log of connections";
}

static void note_loss(struct log *log, struct bytes lines)
{
    if (!log->is_failing) {
        log_line("cannot write %s, so records are being lost: %s", title_of(log), strerror(errno));
        log->lost_before = log->lost;
    }
    log->is_failing = true;
    for (; lines.len; bytes_cut(&lines, '\n'))
        log->lost++;
}

static void append(struct log *log, struct bytes lines)
{
    off_t end = lseek(log->fd, 0, SEEK_END);
    if (fd_write(log->fd, lines)) {
        if (log->is_failing)
            log_line("%s is written again; %" PRIu64 " records were lost", title_of(log),
                     log->lost - log->lost_before);
        log->is_failing = false;
        return;
    }

    /* Half a line would spoil the next one too. */
    bool was_failing = log->is_failing;
    note_loss(log, lines);
    if (end >= 0 && ftruncate(log->fd, end) != 0 && !was_failing)
        log_line("%s may end in half a record", title_of(log));
}

/* As many whole lines as fit in that size, but at least one. */
static struct bytes first_lines(struct bytes lines, size_t size)
{
    struct bytes rest = lines;
    size_t length = 0;
    while (rest.len && lines.len > size) {
        bytes_cut(&rest, '\n');
        if (length && lines.len - rest.len > size)
            break;
        length = lines.len - rest.len;
    }
    return length ? bytes_first(lines, length) : lines;
}

static void on_delay(void *owner);

static void write_later(void)
{
    if (timer_is_set(&delay))
        return;
    timer_init(&delay, on_delay, NULL);
    timer_set(&delay, DELAY);
}

static void write_waiting(struct log *log, bool is_urgent)
{
    while (buf_len(&log->waiting)) {
        const struct limits *limits = &supervisor.snapshot->config->limits;
        struct bytes batch = first_lines(buf_view(&log->waiting), limits->audit_bytes);
        if (!state_is_read_only() &&
            !make_room(log, batch.len, limits,
                       is_urgent || buf_len(&log->waiting) > MOST_WAITING)) {
            write_later();
            return;
        }
        append(log, batch);
        buf_consume(&log->waiting, batch.len);
    }
    buf_free(&log->waiting);
}

static void on_delay(UNUSED void *owner)
{
    for (enum audit_log i = 0; i < AUDIT_LOG_COUNT; i++)
        write_waiting(&logs[i], false);
}

void audit_log_write(enum audit_log which, struct bytes lines)
{
    buf_add(&logs[which].waiting, lines);
    write_waiting(&logs[which], false);
}

void audit_log_write_soon(enum audit_log which, struct bytes lines)
{
    buf_add(&logs[which].waiting, lines);
    write_later();
}

void audit_log_flush(void)
{
    timer_stop(&delay);
    for (enum audit_log i = 0; i < AUDIT_LOG_COUNT; i++)
        write_waiting(&logs[i], true);
}

uint64_t audit_log_lost(void)
{
    return logs[AUDIT_REQUESTS].lost;
}

void audit_log_close(void)
{
    audit_rotation_await();
    for (enum audit_log i = 0; i < AUDIT_LOG_COUNT; i++)
        release_fd(&logs[i].fd);
}
