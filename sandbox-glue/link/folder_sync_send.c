#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/platform.h"
#include "sandbox-glue/link/folder_sync.h"

struct sync_entry {
    char *path;
    const struct sync_root *root;
    mode_t mode;
    struct stamp {
        int64_t size, inode, modified, changed;
    } stamp;
    bool is_fresh;   /* so it may change again without its stamp showing it */
    bool is_assumed; /* from the last listing, since its folder was not looked into */
    bool was_sent;
};

struct scan {
    const struct sync_sender *sender;
    struct sync_listing found;
    size_t capacity;
    time_t started;
    char path[SYNC_LONGEST_PATH + NAME_MAX + 2];
};

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct sync_entry *)a)->path, ((const struct sync_entry *)b)->path);
}

static const struct sync_entry *find(const struct sync_listing *listing, const char *path)
{
    return listing->count ? bsearch(&(struct sync_entry){.path = (char *)path}, listing->entries,
                                    listing->count, sizeof *listing->entries, by_path)
                          : NULL;
}

static void put(FILE *out, struct sync_header header, const void *payload, size_t length)
{
    header.length = (uint32_t)length;
    fwrite(&header, sizeof header, 1, out);
    fwrite(payload, 1, length, out);
}

static void put_path(FILE *out, enum sync_kind kind, const char *path)
{
    put(out, (struct sync_header){.kind = (uint16_t)kind}, path, strlen(path));
}

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static void add_entry(struct scan *scan, const char *path, struct sync_entry entry)
{
    struct sync_listing *found = &scan->found;
    if (found->count == scan->capacity) {
        scan->capacity = 2 * scan->capacity + 1024;
        found->entries = realloc(found->entries, scan->capacity * sizeof *found->entries);
    }
    entry.path = strdup(path);
    if (!found->entries || !entry.path)
        abort();
    found->entries[found->count++] = entry;
}

static void note(struct scan *scan, const struct sync_root *root, const struct stat *status)
{
    struct stamp stamp = {status->st_size, (int64_t)status->st_ino, nanoseconds(status->st_mtim),
                          nanoseconds(status->st_ctim)};
    add_entry(scan, scan->path,
              (struct sync_entry){
                  .root = root, status->st_mode, stamp, status->st_ctime >= scan->started - 1});
}

/* For the folder at the scan's path. A root has no entry of its own. */
static void assume_unchanged(struct scan *scan, size_t length)
{
    const struct sync_listing *sent = &scan->sender->sent;
    const struct sync_entry *own = find(sent, scan->path);
    for (size_t i = own ? (size_t)(own - sent->entries) : 0; i < sent->count; i++) {
        struct sync_entry entry = sent->entries[i];
        bool has_prefix = strncmp(entry.path, scan->path, length) == 0;
        if (own && !has_prefix)
            return;
        entry.is_assumed = true;
        if (has_prefix && entry.path[length] == '/')
            add_entry(scan, entry.path, entry);
    }
}

/* Its owner may always give itself the right to read it. */
static int open_to_read(int folder, const char *name, int flags, mode_t mode)
{
    flags |= O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int fd = openat(folder, name, flags);
    if (fd < 0 && errno == EACCES &&
        fchmodat(folder, name, (mode & 0777) | (S_ISDIR(mode) ? 0500 : 0400),
                 AT_SYMLINK_NOFOLLOW) == 0)
        fd = openat(folder, name, flags);
    return fd;
}

/* The path of what it holds ends at `length`. */
static void scan_folder(struct scan *scan, const struct sync_root *root, int parent,
                        const char *name, mode_t mode, size_t length)
{
    const struct sync_sender *sender = scan->sender;
    errno = ENAMETOOLONG;
    int fd = length < SYNC_LONGEST_PATH ? open_to_read(parent, name, O_DIRECTORY, mode) : -1;
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        if (errno != ENOENT)
            put_path(sender->out, SYNC_UNREADABLE, scan->path);
        assume_unchanged(scan, length);
        return;
    }

    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *inner = entry->d_name;
        size_t end = length + (size_t)snprintf(scan->path + length, NAME_MAX + 2, "/%s", inner);
        if (strcmp(inner, ".") == 0 || strcmp(inner, "..") == 0 ||
            fstatat(fd, inner, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISLNK(status.st_mode)))
            continue;
        bool is_ignored = sender->is_ignored && sender->is_ignored(scan->path);
        if (is_ignored && !find(&sender->sent, scan->path))
            continue;
        note(scan, root, &status);
        if (S_ISDIR(status.st_mode) && is_ignored)
            assume_unchanged(scan, end);
        else if (S_ISDIR(status.st_mode))
            scan_folder(scan, root, fd, inner, status.st_mode, end);
    }
    closedir(folder);
}

/* In the order of the paths, so a folder comes before what is in it. */
static void scan_all(struct scan *scan)
{
    scan->started = time(NULL);
    for (const struct sync_root *root = scan->sender->roots; root->name; root++)
        scan_folder(scan, root, root->fd, ".", S_IFDIR | 0700,
                    (size_t)snprintf(scan->path, sizeof scan->path, "%s", root->name));
    if (scan->found.count)
        qsort(scan->found.entries, scan->found.count, sizeof *scan->found.entries, by_path);
}

/* Follows no link, since a sandbox may have put one on the way after the scan. */
static int open_parent(const struct sync_entry *entry, const char **name)
{
    int folder = fcntl(entry->root->fd, F_DUPFD_CLOEXEC, 0);
    *name = entry->path + strlen(entry->root->name) + 1;
    for (const char *slash; folder >= 0 && (slash = strchr(*name, '/')); *name = slash + 1) {
        char part[NAME_MAX + 1];
        snprintf(part, sizeof part, "%.*s", (int)(slash - *name), *name);
        int outer = folder;
        folder = openat(outer, part, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        close(outer);
    }
    return folder;
}

static bool send_file(FILE *out, const struct sync_entry *entry, int parent, const char *name)
{
    char data[SYNC_LARGEST_PAYLOAD];
    int fd = open_to_read(parent, name, 0, entry->mode);
    if (fd < 0)
        return false;
    put(out,
        (struct sync_header){SYNC_FILE, entry->mode & 0777,
                             .modified = entry->stamp.modified / 1000000000},
        entry->path, strlen(entry->path));
    ssize_t count = 0;
    while (!ferror(out) && (count = read(fd, data, sizeof data)) > 0)
        put(out, (struct sync_header){.kind = SYNC_DATA}, data, (size_t)count);
    put_path(out, count >= 0 ? SYNC_DATA : SYNC_UNREADABLE, "");
    close(fd);
    return true;
}

static bool send_link(FILE *out, const struct sync_entry *entry, int parent, const char *name)
{
    char payload[SYNC_LARGEST_PAYLOAD];
    size_t start = (size_t)snprintf(payload, sizeof payload, "%s", entry->path) + 1;
    ssize_t count = readlinkat(parent, name, payload + start, sizeof payload - start);
    if (count > 0)
        put(out, (struct sync_header){.kind = SYNC_LINK}, payload, start + (size_t)count);
    return count > 0;
}

/* One that has gone meanwhile is left to the next round. */
static void send_entry(FILE *out, const struct sync_entry *entry)
{
    if (S_ISDIR(entry->mode)) {
        put_path(out, SYNC_FOLDER, entry->path);
        return;
    }
    const char *name;
    int parent = open_parent(entry, &name);
    if ((parent < 0 || !(S_ISLNK(entry->mode) ? send_link : send_file)(out, entry, parent, name)) &&
        errno != ENOENT)
        put_path(out, SYNC_UNREADABLE, entry->path);
    if (parent >= 0)
        close(parent);
}

static bool is_same_kind(const struct sync_entry *a, const struct sync_entry *b)
{
    return a && b && (a->mode & S_IFMT) == (b->mode & S_IFMT);
}

static bool has_changed(const struct sync_entry *entry, const struct sync_entry *earlier)
{
    if (entry->is_assumed)
        return false;
    return !is_same_kind(entry, earlier) || earlier->is_fresh ||
           (!S_ISDIR(entry->mode) &&
            (earlier->mode != entry->mode ||
             memcmp(&earlier->stamp, &entry->stamp, sizeof entry->stamp) != 0));
}

/* Whether something of another kind now stands at its path, or at that of a folder above it. */
static bool is_in_the_way(const struct sync_entry *gone, const struct sync_listing *now)
{
    char path[sizeof(struct scan){0}.path];
    snprintf(path, sizeof path, "%s", gone->path);
    const struct sync_entry *nearest = find(now, path);
    if (nearest)
        return true;
    for (char *slash; !nearest && (slash = strrchr(path, '/')); nearest = find(now, path))
        *slash = '\0';
    return nearest && !S_ISDIR(nearest->mode);
}

static void send_removals(FILE *out, const struct sync_listing *before,
                          const struct sync_listing *now, bool those_in_the_way)
{
    for (size_t i = before->count; i-- > 0;) {
        const struct sync_entry *entry = &before->entries[i];
        if (!is_same_kind(entry, find(now, entry->path)) &&
            is_in_the_way(entry, now) == those_in_the_way)
            put_path(out, SYNC_REMOVE, entry->path);
    }
}

/* Removals come last, so that a file that has moved is not lost with the stream. */
static void send_changes(FILE *out, const struct sync_listing *before, struct sync_listing *now)
{
    send_removals(out, before, now, true);
    for (size_t i = 0; i < now->count && !ferror(out); i++) {
        struct sync_entry *entry = &now->entries[i];
        const struct sync_entry *earlier = find(before, entry->path);
        entry->was_sent = earlier && earlier->was_sent;
        if (has_changed(entry, earlier)) {
            send_entry(out, entry);
            entry->was_sent = true;
        }
    }
    send_removals(out, before, now, false);
}

void sync_send_again(struct sync_sender *sender)
{
    for (size_t i = 0; i < sender->sent.count; i++)
        sender->sent.entries[i].is_fresh = sender->sent.entries[i].was_sent;
}

void sync_sender_free(struct sync_sender *sender)
{
    for (size_t i = 0; i < sender->sent.count; i++)
        free(sender->sent.entries[i].path);
    free(sender->sent.entries);
    sender->sent = (struct sync_listing){0};
}

/* The receiver has given each file a time in whole seconds, which any write changes. */
void sync_assume_sent(struct sync_sender *sender)
{
    struct scan scan = {.sender = sender};
    scan_all(&scan);
    sender->sent = scan.found;
    for (size_t i = 0; i < sender->sent.count; i++)
        sender->sent.entries[i].is_fresh = false;
}

bool sync_send(struct sync_sender *sender, enum sync_kind end)
{
    struct scan scan = {.sender = sender};
    scan_all(&scan);
    send_changes(sender->out, &sender->sent, &scan.found);
    sync_sender_free(sender);
    sender->sent = scan.found;
    put_path(sender->out, end, "");
    return fflush(sender->out) == 0 && !ferror(sender->out);
}
