#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sandbox-glue/link/folder_sync.h"

#define DRAFT ".hermes-egress-incoming"

struct record {
    struct sync_header header;
    char payload[SYNC_LARGEST_PAYLOAD + 1];
};

/* Where a path leads. */
struct place {
    char path[SYNC_LONGEST_PATH + 1];
    int parent; /* or -1, with errno */
    const char *name;
    struct sync_room *room;
    struct stat present; /* zeroed if nothing is there */
};

static bool read_record(FILE *in, struct record *record)
{
    struct sync_header *header = &record->header;
    if (fread(header, sizeof *header, 1, in) != 1 || header->length > SYNC_LARGEST_PAYLOAD ||
        fread(record->payload, 1, header->length, in) != header->length)
        return false;
    record->payload[header->length] = '\0';
    return true;
}

static void open_root(struct sync_receiver *receiver, const char *name, struct place *place)
{
    errno = EINVAL;
    for (size_t i = 0; receiver->roots[i].name; i++)
        if (strcmp(receiver->roots[i].name, name) == 0) {
            place->parent = fcntl(receiver->roots[i].fd, F_DUPFD_CLOEXEC, 0);
            place->room = &receiver->rooms[i];
        }
}

static bool is_name(const char *part)
{
    errno = EINVAL;
    return *part && strcmp(part, ".") != 0 && strcmp(part, "..") != 0;
}

static void find_place(struct sync_receiver *receiver, const char *path, struct place *place)
{
    char *rest = place->path;
    *place = (struct place){.parent = -1};
    errno = ENAMETOOLONG;
    if (snprintf(place->path, sizeof place->path, "%s", path) >= (int)sizeof place->path)
        return;

    open_root(receiver, strsep(&rest, "/"), place);
    while (place->parent >= 0) {
        int outer = place->parent;
        place->name = strsep(&rest, "/");
        bool is_valid = place->name && is_name(place->name);
        if (is_valid && !rest) {
            if (fstatat(outer, place->name, &place->present, AT_SYMLINK_NOFOLLOW) != 0)
                place->present = (struct stat){0};
            return;
        }
        place->parent =
            is_valid ? openat(outer, place->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                     : -1;
        int cause = is_valid ? errno : EINVAL;
        close(outer);
        errno = cause;
    }
}

static void note_loss(struct sync_receiver *receiver, const char *path)
{
    if (receiver->lost++)
        return;
    receiver->first_cause = errno;
    snprintf(receiver->first_lost, sizeof receiver->first_lost, "%.*s",
             (int)sizeof receiver->first_lost - 1, path);
}

static int64_t size_of(const struct place *place)
{
    return S_ISDIR(place->present.st_mode) ? 0 : place->present.st_size;
}

static bool has_room(const struct place *place)
{
    if (place->parent < 0)
        return false;
    errno = EMLINK;
    return place->present.st_mode || place->room->entries > 0;
}

static void discard_draft(const struct place *place)
{
    int cause = errno;
    if (place->parent >= 0)
        unlinkat(place->parent, DRAFT, 0);
    errno = cause;
}

static bool put_draft_in_place(const struct place *place, int64_t size)
{
    if (renameat(place->parent, DRAFT, place->parent, place->name) != 0)
        return false;
    place->room->entries -= !place->present.st_mode;
    place->room->bytes -= size - size_of(place);
    return true;
}

/* The rest of a file's data is read even after a failure. False if it ends badly. */
static bool copy_data(struct sync_receiver *receiver, struct record *record, int64_t room, int fd,
                      int64_t *size, int *cause)
{
    for (; read_record(receiver->in, record); *size += record->header.length) {
        size_t length = record->header.length;
        if (record->header.kind != SYNC_DATA || length == 0) {
            *cause = *cause || record->header.kind == SYNC_DATA ? *cause : EIO;
            return record->header.kind == SYNC_DATA || record->header.kind == SYNC_UNREADABLE;
        }
        errno = ENOSPC;
        if (!*cause && *size + (int64_t)length > room)
            *cause = EFBIG;
        else if (!*cause && write(fd, record->payload, length) != (ssize_t)length)
            *cause = errno;
    }
    return false;
}

static bool store_file(struct sync_receiver *receiver, const struct place *place,
                       struct record *record, bool *is_stream_sound)
{
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                               {.tv_sec = (time_t)record->header.modified}};
    mode_t mode = (record->header.mode & 0777) | 0400;
    int64_t size = 0;
    discard_draft(place);
    int fd = has_room(place)
                 ? openat(place->parent, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                 : -1;
    int cause = fd < 0 ? errno : 0;
    *is_stream_sound = copy_data(receiver, record, fd < 0 ? 0 : place->room->bytes + size_of(place),
                                 fd, &size, &cause);
    if (fd >= 0) {
        fchmod(fd, mode);
        if (receiver->keeps_times)
            futimens(fd, times);
        cause = close(fd) == 0 || cause ? cause : errno;
    }
    errno = cause;
    return *is_stream_sound && !cause && put_draft_in_place(place, size);
}

static bool store_link(const struct place *place, const struct record *record)
{
    size_t start = strlen(record->payload) + 1;
    const char *target = start < record->header.length ? record->payload + start : "";
    int64_t size = (int64_t)strlen(target);
    discard_draft(place);
    if (!has_room(place))
        return false;
    errno = EFBIG;
    return size <= place->room->bytes + size_of(place) &&
           symlinkat(target, place->parent, DRAFT) == 0 && put_draft_in_place(place, size);
}

static bool store_folder(const struct place *place)
{
    if (S_ISDIR(place->present.st_mode))
        return true;
    if (!has_room(place) || mkdirat(place->parent, place->name, 0755) != 0)
        return false;
    place->room->entries--;
    return true;
}

static bool remove_entry(const struct place *place)
{
    if (!place->present.st_mode)
        return true;
    if (unlinkat(place->parent, place->name, S_ISDIR(place->present.st_mode) ? AT_REMOVEDIR : 0) !=
        0)
        return false;
    place->room->entries++;
    place->room->bytes += size_of(place);
    return true;
}

/* False if the stream is of no more use. */
static bool store(struct sync_receiver *receiver, struct record *record)
{
    struct place place;
    char path[sizeof receiver->first_lost];
    bool is_sound = true, is_stored = false;
    snprintf(path, sizeof path, "%.*s", (int)sizeof path - 1, record->payload);
    find_place(receiver, record->payload, &place);
    switch (record->header.kind) {
    case SYNC_FILE:
        is_stored = store_file(receiver, &place, record, &is_sound);
        break;
    case SYNC_LINK:
        is_stored = store_link(&place, record);
        break;
    case SYNC_FOLDER:
        is_stored = store_folder(&place);
        break;
    case SYNC_REMOVE:
        is_stored = remove_entry(&place);
        break;
    default:
        errno = EACCES;
        is_sound = record->header.kind == SYNC_UNREADABLE;
    }

    if (!is_stored && is_sound)
        note_loss(receiver, path);
    if (!is_stored)
        discard_draft(&place);
    if (place.parent >= 0)
        close(place.parent);
    return is_sound;
}

int sync_receive(struct sync_receiver *receiver)
{
    struct record record;
    while (read_record(receiver->in, &record)) {
        if (record.header.kind == SYNC_ROUND || record.header.kind == SYNC_LAST_ROUND)
            return record.header.kind;
        if (!store(receiver, &record))
            break;
    }
    return 0;
}
