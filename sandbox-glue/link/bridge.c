#include "sandbox-glue/link/bridge.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/platform.h"
#include "proxy/confine/confinement.h"
#include "proxy/net/descriptors.h"
#include "sandbox-glue/link/foreground.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/link/link_reconnector.h"
#include "sandbox-glue/link/mux.h"
#include "sandbox-glue/link/protocol.h"
#include "sandbox-glue/link/worker_link.h"

/* Counted in ticks, so that a host that slept does not take its own absence for the far side's. */
enum { TICK = 1000, MOST_SILENT_TICKS = 30, MOST_UNLINKED_TICKS = 30 };
enum { REPORTS_FD = CHILD_EXTRA_FD };

/* A duct that can be opened once. */
struct fixture {
    const char *name;
    struct duct_ends ends;
    struct duct *duct;
    bool is_taken;
};

enum { NOTES, ORDER, INPUT, OUTPUT, ERRORS, FIXTURE_COUNT };

static struct {
    struct fixture fixtures[FIXTURE_COUNT];
    struct notes notes;
    bool carries, has_exited;
    int exit_code;
    unsigned silent_ticks, unlinked_ticks;
} bridge;

static bool accept_duct(struct bytes name, struct duct_ends *ends)
{
    for (struct fixture *each = bridge.fixtures; each < bridge.fixtures + FIXTURE_COUNT; each++)
        if (each->name && !each->is_taken && bytes_is(name, each->name)) {
            each->is_taken = true;
            *ends = each->ends;
            ends->handle = &each->duct;
            return true;
        }
    return bridge.carries && courier_accept(name, ends);
}

static void read_notes(void)
{
    for (struct bytes note; (note = notes_receive(&bridge.notes)).len;) {
        if (bytes_peek(note, 0) == NOTE_EXIT && note.len == 2 && bridge.fixtures[ORDER].is_taken) {
            bridge.has_exited = true;
            bridge.exit_code = bytes_peek(note, 1);
        } else if (bytes_peek(note, 0) == LINK_QUERY && bridge.carries) {
            courier_query(note);
        }
    }
}

static void pass_signal(int signals)
{
    struct signalfd_siginfo info;
    struct winsize window;
    char note[1 + sizeof window] = {NOTE_WINDOW};
    if (read(signals, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo != SIGWINCH) {
        notes_send(&bridge.notes, bytes_at((char[]){NOTE_SIGNAL, (char)info.ssi_signo}, 2));
    } else if (ioctl(STDIN_FILENO, TIOCGWINSZ, &window) == 0) {
        memcpy(note + 1, &window, sizeof window);
        notes_send(&bridge.notes, bytes_at(note, sizeof note));
    }
}

/* Before the helper has spoken there is no limit: an image may be being unpacked. */
static void tick(void)
{
    if (!bridge.fixtures[NOTES].is_taken)
        return;
    bridge.silent_ticks = mux_ping() ? 0 : bridge.silent_ticks + 1;
    bridge.unlinked_ticks += bridge.carries && !courier_has_linked();
    if (bridge.carries)
        courier_tick();
}

static enum bridge_outcome serve(int signals)
{
    const struct fixture *fixtures = bridge.fixtures;
    millis next_tick = clock_steady() + TICK;
    while (!bridge.has_exited || fixtures[OUTPUT].duct || fixtures[ERRORS].duct) {
        struct pollfd fds[] = {{fixtures[NOTES].is_taken ? signals : -1, POLLIN, 0},
                               {bridge.notes.fd, POLLIN, 0},
                               bridge.carries ? courier_interest() : (struct pollfd){.fd = -1}};
        if (!mux_turn(fds, COUNT(fds), TICK) || bridge.notes.fd < 0)
            return fixtures[NOTES].is_taken ? BRIDGE_BROKEN : BRIDGE_NEVER_UP;
        if (fds[0].revents)
            pass_signal(signals);
        if (fds[1].revents)
            read_notes();
        if (fds[2].revents)
            courier_serve();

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

static void attend(int order)
{
    struct fixture *fixtures = bridge.fixtures;
    fixtures[ORDER] = (struct fixture){DUCT_ORDER, .ends = {order, .to = -1}};
    fixtures[INPUT] = (struct fixture){DUCT_INPUT, .ends = {dup(STDIN_FILENO), -1, true}};
    fixtures[OUTPUT] = (struct fixture){DUCT_OUTPUT, .ends = {-1, dup(STDOUT_FILENO), true}};
    fixtures[ERRORS] = (struct fixture){DUCT_ERRORS, .ends = {-1, dup(STDERR_FILENO), true}};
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

enum bridge_outcome bridge_serve(int stream, int order, int usher, int signals, int *exit_code)
{
    memset(&bridge, 0, sizeof bridge);
    int end = notes_open(&bridge.notes);
    bridge.fixtures[NOTES] = (struct fixture){DUCT_NOTES, .ends = {end, .to = end}};
    if (order >= 0)
        attend(order);
    if ((bridge.carries = usher >= 0))
        courier_begin(usher, &bridge.notes);

    enum bridge_outcome outcome =
        mux_begin(stream, stream, accept_duct) ? serve(signals) : BRIDGE_NEVER_UP;
    *exit_code = outcome == BRIDGE_EXITED ? bridge.exit_code : EXIT_LAUNCH_FAILED;

    mux_end();
    if (bridge.carries)
        courier_end();
    release_fd(&bridge.notes.fd);
    release_untaken();
    return outcome;
}

int bridge_main(const char *link)
{
    struct descriptors fds = {{-1, -1}, 0};
    char mark;
    platform_die_with_parent();
    platform_name_process("hermes-egress");
    platform_close_from(REPORTS_FD + 1);
    platform_allow_many_descriptors();

    /* In a session, they are the command's. */
    sigset_t signals = foreground_signals();
    sigaddset(&signals, SIGWINCH);
    int usher = link ? usher_start(link) : -1, exit_code;
    if (descriptors_receive(REPORTS_FD, &mark, 1, &fds) != 1 || fds.count == 0 ||
        (link && usher < 0))
        return EXIT_LAUNCH_FAILED;
    sigprocmask(fds.count > 1 ? SIG_BLOCK : SIG_UNBLOCK, &signals, NULL);
    int signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);

    confinement_enter(CONFINED_BRIDGE);
    char outcome = (char)bridge_serve(fds.items[0], fds.items[1], usher, signal_fd, &exit_code);
    fd_write(REPORTS_FD, bytes_at(&outcome, 1));
    return exit_code;
}
