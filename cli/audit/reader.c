#include "cli/audit/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/config.h"
#include "state/folder.h"

#define LONGEST_LINE MIB
#define BLOCK        (64 * KIB)

static bool is_wanted(struct audit_reader *reader, struct bytes line, struct audit_entry *entry)
{
    return audit_parse(&reader->parser, line, entry) && entry->time >= reader->since &&
           (!reader->admits || reader->admits(reader, entry));
}

/* The size of a file; or -1 if it was last written before the records that are wanted. */
static off_t size_if_recent(const struct audit_reader *reader, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && SECONDS(status.st_mtime + 1) >= reader->since ? status.st_size
                                                                                    : -1;
}

static void visit_lines(struct audit_reader *reader)
{
    struct audit_entry entry;
    for (size_t end; (end = bytes_find(buf_view(&reader->pending), BYTES("\n"))) != NOT_FOUND;) {
        if (is_wanted(reader, bytes_first(buf_view(&reader->pending), end), &entry))
            reader->visit(reader, &entry);
        buf_consume(&reader->pending, end + 1);
    }
    if (buf_len(&reader->pending) > LONGEST_LINE)
        buf_free(&reader->pending);
}

static void read_to_end(struct audit_reader *reader)
{
    off_t size = size_if_recent(reader, reader->fd);
    if (size < 0)
        return;
    if (size < lseek(reader->fd, 0, SEEK_CUR))
        lseek(reader->fd, 0, SEEK_SET); /* somebody emptied it */

    for (ssize_t count;
         (count = read(reader->fd, buf_reserve(&reader->pending, BLOCK), BLOCK)) > 0;) {
        buf_commit(&reader->pending, (size_t)count);
        visit_lines(reader);
    }
}

static size_t after_last_newline(struct bytes text)
{
    const char *newline = bytes_last_of(text, '\n');
    return newline ? (size_t)(newline - text.ptr) + 1 : 0;
}

/* Counts `missing` down by the wanted lines of a block, from its end, and returns the length of
 * what is left. The first line is left too, unless the block starts the file and so that line is
 * whole. */
static size_t count_back(struct audit_reader *reader, struct bytes block, bool starts_file,
                         size_t *missing)
{
    struct audit_entry entry;
    block.len = after_last_newline(block);
    while (block.len && *missing) {
        struct bytes lines = bytes_first(block, block.len - 1);
        size_t start = after_last_newline(lines);
        if (start == 0 && !starts_file)
            break;
        *missing -= is_wanted(reader, bytes_from(lines, start), &entry);
        block.len = start;
    }
    return block.len;
}

/* Moves back from the file's end by `missing` records, or to its start. */
static void seek_back(struct audit_reader *reader, int fd, size_t *missing)
{
    AUTO_BUF block = {0};
    off_t end = size_if_recent(reader, fd);
    for (size_t size = BLOCK; end > 0;) {
        off_t start = end > (off_t)size ? end - (off_t)size : 0;
        ssize_t count = pread(fd, buf_reserve(&block, size), (size_t)(end - start), start);
        size_t left = count_back(reader, bytes_at(block.data, count > 0 ? (size_t)count : 0),
                                 start == 0, missing);
        if (*missing == 0 && (left || start == 0)) {
            lseek(fd, start + (off_t)left, SEEK_SET);
            return;
        }
        if (start + (off_t)left < end)
            end = start + (off_t)left;
        else if (size < LONGEST_LINE)
            size *= 2; /* one line fills the block */
        else
            end = start;
    }
}

/* Of `count` files, the newest first, closes those before the last records. Returns how many stay.
 */
static size_t keep_last(struct audit_reader *reader, int *files, size_t count)
{
    size_t kept = 0, missing = reader->last;
    while (kept < count && (missing || kept == 0))
        seek_back(reader, files[kept++], &missing);
    while (count > kept)
        release_fd(&files[--count]);
    return kept;
}

static bool is_same_file(int a, int b)
{
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_ino == second.st_ino;
}

static bool is_older(int a, int b)
{
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 &&
           (first.st_mtim.tv_sec != second.st_mtim.tv_sec
                ? first.st_mtim.tv_sec < second.st_mtim.tv_sec
                : first.st_mtim.tv_nsec < second.st_mtim.tv_nsec);
}

/* All are opened before any is read, so that a rotation meanwhile loses and repeats nothing.
 * The file being read may have been moved elsewhere, and then only its age shows where it stood. */
bool audit_reader_read(struct audit_reader *reader, struct error *error)
{
    int newer[MOST_AUDIT_FILES + 2];
    size_t count = 0;
    bool is_readable = true, is_first = !reader->has_begun;
    if (is_first)
        reader->fd = -1;
    reader->has_begun = true;

    AUTO_FD no_rotation = open(state_path(STATE_ROTATION_LOCK), O_RDONLY | O_CLOEXEC);
    flock(no_rotation, LOCK_SH);
    for (size_t age = 0; age < COUNT(newer) && is_readable; age++) {
        AUTO_STRING *path =
            state_log_path(reader->reads_connections ? STATE_CONNECTION_LOG : STATE_AUDIT_LOG, age);
        AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            is_readable = errno == ENOENT || fail_errno(error, "cannot read %s", path);
        else if (is_same_file(fd, reader->fd) || (age && is_older(fd, reader->fd)))
            break;
        else if (count == 0 || !is_same_file(fd, newer[count - 1]))
            newer[count++] = take_fd(&fd);
    }
    release_fd(&no_rotation);
    if (is_first && reader->begins_at_end)
        count = keep_last(reader, newer, count);

    for (read_to_end(reader); count; read_to_end(reader)) {
        release_fd(&reader->fd);
        buf_free(&reader->pending);
        reader->fd = newer[--count];
    }
    return is_readable;
}

void audit_reader_close(struct audit_reader *reader)
{
    if (reader->has_begun)
        release_fd(&reader->fd);
    buf_free(&reader->pending);
    audit_parser_free(&reader->parser);
}
