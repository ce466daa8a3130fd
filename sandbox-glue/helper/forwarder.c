#include "sandbox-glue/helper/forwarder.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sandbox-glue/link/loopback_listeners.h"
#include "sandbox-glue/link/mux.h"
#include "sandbox-glue/link/protocol.h"

enum { ACCEPTS_PER_TURN = 32, REST_MS = 50 };
enum { OWN, NOTES, DNS, PROXY, FIRST_DOOR };

static struct {
    struct notes *notes;
    struct doorway doorway;
    int proxy, dns;
    bool owns_network, has_doors, is_resting;
} gateway = {.proxy = -1, .dns = -1};

bool gateway_begin(struct notes *notes)
{
    signal(SIGPIPE, SIG_IGN);
    int end = notes_open(gateway.notes = notes);
    if (end < 0 || !mux_begin(STDIN_FILENO, STDOUT_FILENO, NULL))
        return false;
    mux_open(DUCT_NOTES, (struct duct_ends){.from = end, .to = end});
    return true;
}

static void carry(const char *name, int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    mux_open(name, (struct duct_ends){.from = fd, .to = fd});
}

static void accept_on(int listener, const char *name)
{
    for (int i = 0; i < ACCEPTS_PER_TURN && mux_has_room(); i++) {
        if (i && poll(&(struct pollfd){listener, POLLIN, 0}, 1, 0) != 1)
            return;
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        gateway.is_resting = fd < 0;
        if (fd < 0)
            return;
        carry(name, fd);
    }
}

static void accept_at(const struct door *door)
{
    const unsigned char *at = door->where;
    char name[sizeof "255.255.255.255:65535"];
    snprintf(name, sizeof name, "%d.%d.%d.%d:%d", at[0], at[1], at[2], at[3], at[4] << 8 | at[5]);
    accept_on(door->fd, name);
}

static void open_doors(struct bytes wanted)
{
    char kept[LINK_LARGEST_MESSAGE];
    size_t size = 0;
    for (struct bytes door; (door = bytes_take(&wanted, LINK_DOOR_SIZE)).len == LINK_DOOR_SIZE;)
        if (gateway.owns_network || bytes_equal(bytes_first(door, 4), BYTES(LOOPBACK_BYTES))) {
            memcpy(kept + size, door.ptr, door.len);
            size += door.len;
        }
    doorway_open(&gateway.doorway, bytes_at(kept, size));
    gateway.has_doors = gateway.doorway.is_quiet = true;
}

/* The asker's address travels with the query and comes back with the answer. */
static void pass_query(void)
{
    char note[LINK_LARGEST_MESSAGE] = {LINK_QUERY};
    struct sockaddr_in asker = {0};
    ssize_t count = recvfrom(gateway.dns, note + 1 + LINK_DOOR_SIZE, LINK_LARGEST_QUERY,
                             MSG_DONTWAIT, (struct sockaddr *)&asker, &(socklen_t){sizeof asker});
    memcpy(note + 1, &asker.sin_addr, sizeof asker.sin_addr);
    memcpy(note + 1 + sizeof asker.sin_addr, &asker.sin_port, sizeof asker.sin_port);
    if (count > 0)
        notes_send(gateway.notes, bytes_at(note, 1 + LINK_DOOR_SIZE + (size_t)count));
}

static void pass_answer(struct bytes answer)
{
    struct sockaddr_in asker = {.sin_family = AF_INET};
    if (answer.len < LINK_DOOR_SIZE)
        return;
    memcpy(&asker.sin_addr, bytes_take(&answer, 4).ptr, sizeof asker.sin_addr);
    memcpy(&asker.sin_port, bytes_take(&answer, 2).ptr, sizeof asker.sin_port);
    sendto(gateway.dns, answer.ptr, answer.len, MSG_DONTWAIT, (struct sockaddr *)&asker,
           sizeof asker);
}

static void answer_dial(struct bytes port)
{
    int fd = mux_has_room() ? doorway_dial(port) : -1;
    carry(fd < 0 ? DUCT_UNDIALLED : DUCT_DIALLED, fd);
}

static void read_notes(void (*noted)(struct bytes note))
{
    for (struct bytes note; (note = notes_receive(gateway.notes)).len;) {
        int type = bytes_peek(note, 0);
        if (type == LINK_WANT)
            open_doors(bytes_from(note, 1));
        else if (type == LINK_DIAL)
            answer_dial(bytes_from(note, 1));
        else if (type == LINK_ANSWER)
            pass_answer(bytes_from(note, 1));
        else if (noted)
            noted(note);
    }
}

bool gateway_turn(int own, int timeout, void (*noted)(struct bytes note))
{
    struct pollfd fds[FIRST_DOOR + LINK_MOST_DOORS] = {
        [OWN] = {own, POLLIN, 0},
        [NOTES] = {gateway.notes->fd, POLLIN, 0},
        [DNS] = {gateway.dns, POLLIN, 0},
        [PROXY] = {gateway.proxy, POLLIN, 0},
    };
    for (size_t i = 0; i < gateway.doorway.count; i++)
        fds[FIRST_DOOR + i] = (struct pollfd){gateway.doorway.doors[i].fd, POLLIN, 0};

    /* Without room or descriptors, connections wait in the kernel's queue. */
    bool accepts = mux_has_room() && !gateway.is_resting;
    size_t count = accepts ? FIRST_DOOR + gateway.doorway.count : PROXY;
    gateway.is_resting = false;
    if (!mux_turn(fds, count, accepts ? timeout : REST_MS))
        return false;

    if (fds[DNS].revents)
        pass_query();
    if (fds[PROXY].revents)
        accept_on(gateway.proxy, DUCT_PROXY);
    for (size_t i = FIRST_DOOR; i < count; i++)
        if (fds[i].revents)
            accept_at(&gateway.doorway.doors[i - FIRST_DOOR]);
    if (fds[NOTES].revents)
        read_notes(noted);
    return gateway.notes->fd >= 0;
}

bool gateway_open(bool owns_network, void (*noted)(struct bytes note))
{
    gateway.owns_network = owns_network;
    if (owns_network)
        gateway.dns = doorway_bind(LINK_ADDRESS_BYTES, htons(LINK_DNS_PORT), SOCK_DGRAM);
    while (!gateway.has_doors)
        if (!gateway_turn(-1, -1, noted))
            return false;
    return true;
}

void gateway_serve_proxy(int proxy)
{
    gateway.proxy = proxy;
}
