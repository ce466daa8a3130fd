#include "sandbox-glue/link/control_messages.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/platform.h"

int control_messages_open(struct control_messages *control)
{
    int ends[2] = {-1, -1};
    platform_socket_pair(ends, NONBLOCKING);
    *control = (struct control_messages){.fd = ends[0]};
    return ends[1];
}

/* A Unix socket takes a record this small whole or not at all. */
void control_messages_send(const struct control_messages *control, struct bytes message)
{
    char record[sizeof control->record] = {(char)(message.len >> 8), (char)message.len};
    if (message.len > LINK_LARGEST_MESSAGE)
        return;
    memcpy(record + 2, message.ptr, message.len);
    send(control->fd, record, sizeof record, MSG_NOSIGNAL);
}

struct bytes control_messages_receive(struct control_messages *control)
{
    struct bytes record = bytes_at(control->record, sizeof control->record);
    while (control->filled < record.len) {
        ssize_t count = control->fd < 0 ? -1
                                        : read(control->fd, control->record + control->filled,
                                               record.len - control->filled);
        if (count == 0) {
            close(control->fd);
            control->fd = -1;
        }
        if (count <= 0)
            return NO_BYTES;
        control->filled += (size_t)count;
    }
    control->filled = 0;
    size_t length = (size_t)bytes_peek(record, 0) * 256 + (size_t)bytes_peek(record, 1);
    return bytes_first(bytes_from(record, 2), length);
}
