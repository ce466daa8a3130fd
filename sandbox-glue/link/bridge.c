#include "sandbox-glue/link/bridge.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/platform.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/link/mux.h"
#include "sandbox-glue/link/protocol.h"
#include "sandbox-glue/link/worker_link.h"

/* Counted in ticks, so that a host that slept does not take its own absence for the remote side's.
 */
enum { TICK = 1000, MOST_SILENT_TICKS = 30, MOST_UNLINKED_TICKS = 30 };

/* A stream that can be opened once. */
struct fixture {
    const char *name;
    struct mux_stream_ends ends;
    struct mux_stream *mux_stream;
    bool is_taken;
};

enum { CONTROL, EXEC_REQUEST, INPUT, OUTPUT, ERRORS, FILES, FIXTURE_COUNT };

static struct {
    struct fixture fixtures[FIXTURE_COUNT];
    struct control_messages control;
    bool carries, has_exited;
    int exit_code, reports;
    unsigned silent_ticks, unlinked_ticks;
} bridge;

static bool accept_mux_stream(struct bytes name, struct mux_stream_ends *ends)
{
    for (struct fixture *each = bridge.fixtures; each < bridge.fixtures + FIXTURE_COUNT; each++)
        if (each->name && !each->is_taken && bytes_is(name, each->name)) {
            each->is_taken = true;
            *ends = each->ends;
            ends->handle = &each->mux_stream;
            return true;
        }
    return bridge.carries && worker_link_accept(name, ends);
}

static void send_window(void)
{
    struct winsize window;
    char message[1 + sizeof window] = {MESSAGE_WINDOW};
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &window) != 0)
        return;
    memcpy(message + 1, &window, sizeof window);
    control_messages_send(&bridge.control, bytes_at(message, sizeof message));
}

/* The helper goes by Linux's numbers. The others that are sent are the same everywhere. */
static void send_signal(int own)
{
    int number = own == SIGUSR1 ? 10 : own == SIGUSR2 ? 12 : own == SIGCONT ? 18 : own;
    control_messages_send(&bridge.control, bytes_at((char[]){MESSAGE_SIGNAL, (char)number}, 2));
}

/* The launcher suspends us both, and answers once the terminal is ours again. */
static void suspend(void)
{
    char answer;
    if (fd_write(bridge.reports, bytes_at((char[]){BRIDGE_SUSPENDED}, 1)) &&
        read(bridge.reports, &answer, 1) == 1)
        send_window();
    send_signal(SIGCONT);
}

static void read_control_messages(void)
{
    for (struct bytes message; (message = control_messages_receive(&bridge.control)).len;) {
        if (bytes_peek(message, 0) == MESSAGE_EXIT && message.len == 2 &&
            bridge.fixtures[EXEC_REQUEST].is_taken) {
            bridge.has_exited = true;
            bridge.exit_code = bytes_peek(message, 1);
        } else if (bytes_peek(message, 0) == MESSAGE_STOPPED &&
                   bridge.fixtures[EXEC_REQUEST].is_taken) {
            suspend();
        } else if (bytes_peek(message, 0) == LINK_QUERY && bridge.carries) {
            worker_link_query(message);
        }
    }
}

static void pass_signal(int signals)
{
    int number = platform_read_signal(signals);
    if (number == SIGWINCH)
        send_window();
    else if (number)
        send_signal(number == BRIDGE_KILL_SIGNAL ? SIGKILL : number);
}

/* Before the helper has spoken there is no limit: an image may be being unpacked. */
static void tick(void)
{
    if (!bridge.fixtures[CONTROL].is_taken)
        return;
    bridge.silent_ticks = mux_ping() ? 0 : bridge.silent_ticks + 1;
    bridge.unlinked_ticks += bridge.carries && !worker_link_has_linked();
    if (bridge.carries)
        worker_link_tick();
}

static enum bridge_outcome serve(int signals)
{
    const struct fixture *fixtures = bridge.fixtures;
    millis next_tick = clock_steady() + TICK;
    bool has_started = false;
    while (!bridge.has_exited || fixtures[OUTPUT].mux_stream || fixtures[ERRORS].mux_stream) {
        struct pollfd fds[] = {{fixtures[CONTROL].is_taken ? signals : -1, POLLIN, 0},
                               {bridge.control.fd, POLLIN, 0},
                               bridge.carries ? worker_link_interest() : (struct pollfd){.fd = -1}};
        if (!mux_turn(fds, COUNT(fds), TICK) || bridge.control.fd < 0)
            return fixtures[CONTROL].is_taken ? BRIDGE_BROKEN : BRIDGE_NEVER_UP;
        if (!has_started && (has_started = fixtures[OUTPUT].is_taken))
            send_window(); /* it may have changed since the command was described */
        if (fds[0].revents)
            pass_signal(signals);
        if (fds[1].revents)
            read_control_messages();
        if (fds[2].revents)
            worker_link_serve();

        if (clock_steady() >= next_tick) {
            next_tick = clock_steady() + TICK;
            tick();
        }
        if (bridge.silent_ticks > MOST_SILENT_TICKS)
            return BRIDGE_SILENT;
        if (bridge.unlinked_ticks > MOST_UNLINKED_TICKS)
            return BRIDGE_UNLINKED;
    }
    return BRIDGE_EXITED;
}

static void serve_exec_request(int exec_request)
{
    struct fixture *fixtures = bridge.fixtures;
    fixtures[EXEC_REQUEST] =
        (struct fixture){MUX_STREAM_EXEC_REQUEST, .ends = {exec_request, .to = -1}};
    fixtures[INPUT] = (struct fixture){MUX_STREAM_INPUT, .ends = {dup(STDIN_FILENO), -1, true}};
    fixtures[OUTPUT] = (struct fixture){MUX_STREAM_OUTPUT, .ends = {-1, dup(STDOUT_FILENO), true}};
    fixtures[ERRORS] = (struct fixture){MUX_STREAM_ERRORS, .ends = {-1, dup(STDERR_FILENO), true}};
}

static void release_untaken(void)
{
    for (struct fixture *each = bridge.fixtures; each < bridge.fixtures + FIXTURE_COUNT; each++)
        if (each->name && !each->is_taken) {
            if (each->ends.to != each->ends.from)
                release_fd(&each->ends.to);
            release_fd(&each->ends.from);
        }
}

enum bridge_outcome bridge_serve(struct bridge_ends ends, int reconnector, int signals, int reports,
                                 int *exit_code)
{
    memset(&bridge, 0, sizeof bridge);
    bridge.reports = reports;
    int end = control_messages_open(&bridge.control);
    bridge.fixtures[CONTROL] = (struct fixture){MUX_STREAM_CONTROL, .ends = {end, .to = end}};
    if (ends.exec_request >= 0)
        serve_exec_request(ends.exec_request);
    if (ends.files >= 0)
        bridge.fixtures[FILES] =
            (struct fixture){MUX_STREAM_FILES, .ends = {ends.files, .to = ends.files}};
    if ((bridge.carries = reconnector >= 0))
        worker_link_begin(reconnector, &bridge.control);

    enum bridge_outcome outcome =
        mux_begin(ends.stream, ends.stream, accept_mux_stream) ? serve(signals) : BRIDGE_NEVER_UP;
    *exit_code = outcome == BRIDGE_EXITED ? bridge.exit_code : EXIT_LAUNCH_FAILED;

    mux_end();
    if (bridge.carries)
        worker_link_end();
    release_fd(&bridge.control.fd);
    release_untaken();
    return outcome;
}
