#include "sandbox-glue/link/control_messages.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

int notes_open(struct notes *notes)
{
    int ends[2] = {-1, -1};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends);
    *notes = (struct notes){.fd = ends[0]};
    return ends[1];
}

/* A Unix socket takes a record this small whole or not at all. */
void notes_send(const struct notes *notes, struct bytes note)
{
    char record[sizeof notes->record] = {(char)(note.len >> 8), (char)note.len};
    if (note.len > LINK_LARGEST_MESSAGE)
        return;
    memcpy(record + 2, note.ptr, note.len);
    send(notes->fd, record, sizeof record, MSG_NOSIGNAL);
}

struct bytes notes_receive(struct notes *notes)
{
    struct bytes record = bytes_at(notes->record, sizeof notes->record);
    while (notes->filled < record.len) {
        ssize_t count = notes->fd < 0 ? -1
                                      : read(notes->fd, notes->record + notes->filled,
                                             record.len - notes->filled);
        if (count == 0) {
            close(notes->fd);
            notes->fd = -1;
        }
        if (count <= 0)
            return NO_BYTES;
        notes->filled += (size_t)count;
    }
    notes->filled = 0;
    size_t length = (size_t)bytes_peek(record, 0) * 256 + (size_t)bytes_peek(record, 1);
    return bytes_first(bytes_from(record, 2), length);
}
