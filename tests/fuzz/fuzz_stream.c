/* The bridge's end of the stream link: whatever the remote side sends, the worker gets only
 * well-formed link messages, in turn, and no descriptor or memory is left. The target plays the
 * helper, the reconnector and the worker, one step each time that the bridge would wait. */
#include <signal.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "links.h"
#include "sandbox-glue/link/bridge.h"
#include "sandbox-glue/link/inside.h"

enum { CARRIES = 1, RUNS_COMMAND = 2, IS_RAW = 4 };
enum { DATA = 0, HEADERS = 1, RST_STREAM = 3, SETTINGS = 4, END_HEADERS = 4 };
enum { CONNECTIONS = 4, LARGEST_FRAME = 16384 };

static struct peers {
    struct bytes script;
    unsigned steps, mux_streams;
    millis idle; /* seconds that are to pass before the next step */
    millis now;
    int stream, reconnector, signals, link;
    bool is_deaf, is_ready;
    size_t open_dials, connection_count;
    int connections[CONNECTIONS];
} peers;

static void put(int fd, struct bytes data)
{
    send(fd, data.ptr, data.len, MSG_NOSIGNAL);
}

static void put_frame(unsigned type, unsigned flags, size_t id, struct bytes payload)
{
    AUTO_BUF frame = {0};
    buf_add_number(&frame, 3, payload.len);
    buf_add_number(&frame, 1, type);
    buf_add_number(&frame, 1, flags);
    buf_add_number(&frame, 4, id);
    buf_add(&frame, payload);
    put(peers.stream, buf_view(&frame));
}

/* RFC 7541 §6.2.2: literal values, for the indexed names :method and :authority. */
static void open_mux_stream(struct bytes name)
{
    AUTO_BUF head = {0};
    buf_add_byte(&head, 2);
    buf_add_counted(&head, 1, bytes_of("CONNECT"));
    buf_add_byte(&head, 1);
    buf_add_counted(&head, 1, bytes_first(name, 126));
    put_frame(HEADERS, END_HEADERS, 2 * (size_t)peers.mux_streams++ + 1, buf_view(&head));
}

static void put_note(size_t id, struct bytes message)
{
    char record[2 + LINK_LARGEST_MESSAGE] = {(char)(message.len >> 8), (char)message.len};
    if (message.len)
        memcpy(record + 2, message.ptr, size_min(message.len, LINK_LARGEST_MESSAGE));
    put_frame(DATA, 0, id, bytes_at(record, sizeof record));
}

static void helper_acts(unsigned what, struct bytes step)
{
    static const char filling[LARGEST_FRAME];
    if (what == 'r')
        put(peers.stream, step);
    if (what == 'o')
        open_mux_stream(step);

    size_t id = 2 * take_index(&step, 16) + 1;
    if (what == 'd' || what == 'e') /* data, or the last of it */
        put_frame(DATA, what == 'e', id, step);
    for (size_t i = 0; what == 'f' && i < size_min(step.len, 8); i++)
        put_frame(DATA, 0, id, bytes_at(filling, sizeof filling));
    if (what == 'n')
        put_note(id, step);
    if (what == 'c')
        put_frame(RST_STREAM, 0, id, bytes_at("\0\0\0\x0a", 4));
    if (what == 'h')
        peers.is_deaf = !peers.is_deaf;
}

/* The one before goes, and the reconnector brings the next if it was asked to. */
static void replace_worker(void)
{
    char request;
    release_fd(&peers.link);
    peers.is_ready = false;
    peers.open_dials = 0;
    if (recv(peers.reconnector, &request, 1, 0) == 1) {
        AUTO_DESCRIPTORS fds = {.count = 1};
        peers.link = make_pair(SOCK_SEQPACKET, &fds.items[0]);
        descriptors_send(peers.reconnector, &request, 1, &fds);
    }
}

static void host_acts(unsigned what, struct bytes step)
{
    if (what == 'U')
        replace_worker();
    if (what == 'G')
        release_fd(&peers.reconnector);
    if (what == 'M') {
        peers.is_ready |= bytes_peek(step, 0) == LINK_READY;
        peers.open_dials += bytes_peek(step, 0) == LINK_DIAL;
        put(peers.link, step);
    }
    if (what == 'T')
        peers.idle = (millis)size_min(step.len, 40);
    if (what == 'S') {
        struct signalfd_siginfo info = {.ssi_signo = step.len ? SIGWINCH : SIGINT};
        put(peers.signals, bytes_at(&info, sizeof info));
    }

    int *connection = &peers.connections[take_index(&step, CONNECTIONS)];
    if (what == 'D')
        put(*connection, step);
    if (what == 'E')
        shutdown(*connection, SHUT_WR);
    if (what == 'C')
        release_fd(connection);
}

static void check_message(struct bytes message, const struct descriptors *fds)
{
    unsigned kind = take_options(&message);
    require(message.len < LINK_LARGEST_MESSAGE && (peers.is_ready || kind == LINK_BRIDGE));
    if (kind == LINK_CONNECTION) {
        require(fds->count == 1 &&
                (message.len == 0 || message.len == LINK_TRANSPARENT_LISTENER_SIZE));
        require(bytes_peek(message, 4) || bytes_peek(message, 5)); /* the port */
    } else if (kind == LINK_DIALLED) {
        require(fds->count <= 1 && message.len == 0 && peers.open_dials);
        peers.open_dials--;
    } else if (kind == LINK_QUERY) {
        require(fds->count == 0 && message.len > LINK_TRANSPARENT_LISTENER_SIZE);
    } else {
        require(kind == LINK_BRIDGE && fds->count == 0 && message.len == 0);
    }
}

static bool worker_hears(void)
{
    AUTO_DESCRIPTORS fds = {0};
    char message[2 * LINK_LARGEST_MESSAGE];
    ssize_t size = descriptors_receive(peers.link, message, sizeof message, &fds);
    if (size <= 0)
        return false;
    check_message(bytes_at(message, (size_t)size), &fds);
    if (fds.count) {
        int *connection = &peers.connections[peers.connection_count++ % CONNECTIONS];
        release_fd(connection);
        *connection = take_fd(&fds.items[0]);
        require(option_of(*connection, SO_DOMAIN) == AF_UNIX);
        require(option_of(*connection, SO_TYPE) == SOCK_STREAM);
    }
    return true;
}

static void take_step(void)
{
    static char unread[LARGEST_FRAME];
    while (worker_hears() || (!peers.is_deaf && read(peers.stream, unread, sizeof unread) > 0))
        ;
    if (peers.idle) {
        peers.idle--;
        peers.now += SECONDS(1);
    } else if (!peers.script.len || peers.steps++ >= MOST_STEPS) {
        shutdown(peers.stream, SHUT_WR);
    } else {
        struct bytes step = take_part(&peers.script);
        unsigned what = take_options(&step);
        (what >= 'a' ? helper_acts : host_acts)(what, step);
    }
}

int __real_poll(struct pollfd *fds, nfds_t count, int timeout);
int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout);
millis __wrap_clock_steady(void);
int __wrap_dup(int fd);

int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout)
{
    if (timeout)
        take_step();
    return __real_poll(fds, count, 0);
}

millis __wrap_clock_steady(void)
{
    return peers.now;
}

/* The command's standard streams are not ours. */
int __wrap_dup(UNUSED int fd)
{
    return open("/dev/null", O_RDWR);
}

static void serve(unsigned options)
{
    AUTO_FD stream = make_pair(SOCK_STREAM, &peers.stream);
    AUTO_FD signals = make_pair(SOCK_STREAM, &peers.signals);
    int reconnector = options & CARRIES ? make_pair(SOCK_STREAM, &peers.reconnector) : -1;
    int exec_request = options & RUNS_COMMAND ? open("/dev/zero", O_RDONLY) : -1, exit_code = -1;
    if (!(options & IS_RAW)) {
        put(peers.stream, bytes_of("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"));
        put_frame(SETTINGS, 0, 0, NO_BYTES);
    }

    if (bridge_serve((struct bridge_ends){stream, exec_request, -1}, reconnector, signals, -1,
                     &exit_code) == BRIDGE_EXITED)
        require(options & RUNS_COMMAND && exit_code >= 0 && exit_code <= UINT8_MAX);
    else
        require(exit_code == EXIT_LAUNCH_FAILED);
    while (worker_hears())
        ;
}

void fuzz(struct bytes input)
{
    size_t descriptors = count_descriptors(), memory = buf_total();
    unsigned options = take_options(&input);
    peers = (struct peers){input, .reconnector = -1, .link = -1, .connections = {-1, -1, -1, -1}};
    serve(options);

    release_fd(&peers.stream);
    release_fd(&peers.reconnector);
    release_fd(&peers.signals);
    release_fd(&peers.link);
    for (size_t i = 0; i < CONNECTIONS; i++)
        release_fd(&peers.connections[i]);
    require(count_descriptors() == descriptors && buf_total() == memory);
}
