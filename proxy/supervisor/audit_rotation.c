#include "proxy/supervisor/audit_rotation.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/list.h"
#include "base/log.h"
#include "base/table.h"
#include "base/thread.h"

enum { OLDEST_AGE = MOST_AUDIT_FILES + 1, MOST_HOLDERS = 1024 };

struct share {
    struct node node;
    struct bytes holder;
    size_t size;       /* of its lines that the second reading has not passed yet */
    bool is_too_stale; /* more than MOST_HOLDERS others have written since */
};

static struct merge {
    enum state_file log;
    size_t kept, room;
    int lock; /* against readers, and another daemon during a restart */
    pthread_t thread;
    bool is_running;

    struct arena arena;
    struct table by_holder;
    struct list shares; /* the one that wrote last is the last */
    size_t largest_share;
    FILE *out;
} merge;

static struct share *share_for(struct bytes line)
{
    bytes_take(&line, bytes_find(line, BYTES("\"sandbox\":")));
    struct bytes holder = bytes_first(bytes_cut(&line, ','), 100);
    struct share *share = table_get(&merge.by_holder, holder);
    if (!share) {
        share = ARENA_NEW(&merge.arena, struct share, 1);
        share->holder = bytes_at(arena_copy(&merge.arena, holder), holder.len);
        table_add(&merge.by_holder, share->holder, share);
    }
    return share;
}

static void count_line(struct bytes line)
{
    struct share *share = share_for(line);
    share->size += line.len;
    list_append(&merge.shares, &share->node);
}

static void copy_line(struct bytes line)
{
    struct share *share = share_for(line);
    if (!share->is_too_stale && share->size <= merge.largest_share)
        fwrite(line.ptr, 1, line.len, merge.out);
    share->size -= size_min(share->size, line.len);
}

static void read_files(void (*visit)(struct bytes line))
{
    AUTO_STRING *line = NULL;
    size_t capacity = 0;
    for (size_t age = OLDEST_AGE; age >= merge.kept; age--) {
        AUTO_STRING *path = state_log_path(merge.log, age);
        FILE *file = fopen(path, "re");
        for (ssize_t length; file && (length = getline(&line, &capacity, file)) > 0;)
            if (line[length - 1] == '\n')
                visit(bytes_at(line, (size_t)length));
        if (file)
            fclose(file);
    }
}

/* What a holder does not need of its share goes to the others. */
static void divide_room(void)
{
    LIST_EACH (struct share, share, &merge.shares, node) {
        share->is_too_stale = merge.shares.count > MOST_HOLDERS;
        if (share->is_too_stale)
            list_remove(&share->node);
    }
    for (size_t step = (size_t)1 << 62; step; step /= 2) {
        size_t tried = merge.largest_share + step, total = 0;
        LIST_EACH (struct share, share, &merge.shares, node)
            total += size_min(share->size, tried);
        merge.largest_share = total <= merge.room ? tried : merge.largest_share;
    }
}

/* Readers go by a file's time. It is set to just before that of the latest record, so that one who
 * has read that record skips this file. */
static bool write_merged(const char *path)
{
    AUTO_STRING *draft = string_format("%s.merging", state_path(merge.log));
    struct stat status;
    if (stat(path, &status) != 0 || !(merge.out = fopen(draft, "we")))
        return false;
    read_files(count_line);
    divide_room();
    read_files(copy_line);

    status.st_mtim = status.st_mtim.tv_nsec
                         ? (struct timespec){status.st_mtim.tv_sec, status.st_mtim.tv_nsec - 1}
                         : (struct timespec){status.st_mtim.tv_sec - 1, 999999999};
    bool is_written =
        fflush(merge.out) == 0 && !ferror(merge.out) &&
        futimens(fileno(merge.out), (struct timespec[]){status.st_atim, status.st_mtim}) == 0;
    if (fclose(merge.out) == 0 && is_written && rename(draft, path) == 0)
        return true;
    int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

static bool has_excess(void)
{
    for (size_t age = merge.kept + 1; age <= OLDEST_AGE; age++) {
        AUTO_STRING *path = state_log_path(merge.log, age);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

static void *run_merge(UNUSED void *unused)
{
    AUTO_STRING *last = state_log_path(merge.log, merge.kept);
    if (has_excess() && !write_merged(last))
        log_line("cannot merge the oldest records into %s, so they are dropped: %s", last,
                 strerror(errno));
    for (size_t age = merge.kept + 1; age <= OLDEST_AGE; age++) {
        AUTO_STRING *path = state_log_path(merge.log, age);
        unlink(path);
    }
    table_free(&merge.by_holder);
    arena_free(&merge.arena);
    release_fd(&merge.lock);
    return NULL;
}

void audit_rotation_await(void)
{
    if (merge.is_running)
        pthread_join(merge.thread, NULL);
    merge.is_running = false;
}

/* From the oldest on, so that wherever this is cut short no file is overwritten. */
static bool rename_all(enum state_file log, struct error *error)
{
    for (size_t age = OLDEST_AGE; age > 0; age--) {
        AUTO_STRING *from = state_log_path(log, age - 1);
        AUTO_STRING *to = state_log_path(log, age);
        if (rename(from, to) != 0 && errno != ENOENT)
            return fail_errno(error, "cannot rotate %s", from);
    }
    return true;
}

static int open_lock(void)
{
    return open(state_path(STATE_ROTATION_LOCK), O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
}

bool audit_rotation_would_wait(void)
{
    AUTO_FD lock = open_lock();
    return flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool audit_rotate(enum state_file log, const struct limits *limits, struct error *error)
{
    audit_rotation_await();
    AUTO_FD lock = open_lock();
    flock(lock, LOCK_EX);
    if (!rename_all(log, error))
        return false;

    merge = (struct merge){log, limits->audit_files, limits->audit_bytes, .lock = take_fd(&lock)};
    merge.is_running = thread_start(&merge.thread, run_merge, NULL);
    if (!merge.is_running)
        run_merge(NULL);
    return true;
}
