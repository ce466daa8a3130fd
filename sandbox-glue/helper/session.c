/* Runs the command that the bridge asks for, and carries its input, output, signals and exit code
 * over standard input and output; with REACH_STREAM, its connections too. */
#include <limits.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/platform.h"
#include "sandbox-glue/helper/command.h"
#include "sandbox-glue/helper/forwarder.h"
#include "sandbox-glue/helper/helper.h"
#include "sandbox-glue/helper/network_namespace.h"
#include "sandbox-glue/helper/network_probe.h"
#include "sandbox-glue/helper/synced_folders.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/link/listener_holder.h"
#include "sandbox-glue/link/loopback_listeners.h"
#include "sandbox-glue/link/mux.h"
#include "sandbox-glue/link/protocol.h"

enum { LAST_TURNS = 100, LAST_TURN_MS = 10, TURNS_BEFORE_STOP = 4 };

static struct {
    struct control_messages control;
    struct exec_request exec_request;
    struct command command;
    char folder[PATH_MAX], proxy[sizeof "255.255.255.255:65535"];
    bool owns_folder;
    int early_signal, late_signals;
} session = {.folder = INSIDE_FOLDER, .proxy = LINK_PROXY};

static void on_control_message(struct bytes message)
{
    int type = bytes_peek(bytes_take(&message, 1), 0);
    if (type == MESSAGE_SIGNAL && session.command.pid > 0)
        kill(-session.command.group, bytes_peek(message, 0));
    else if (type == MESSAGE_SIGNAL)
        session.early_signal = bytes_peek(message, 0);
    if (type == MESSAGE_WINDOW && message.len == sizeof(struct winsize))
        ioctl(session.command.terminal, TIOCSWINSZ, message.ptr);
}

static bool make_folder(void)
{
    const char *const places[] = {getenv("TMPDIR"), "/tmp", "/dev/shm", getenv("HOME")};
    for (size_t i = 0; i < COUNT(places) && !session.owns_folder; i++) {
        if (!places[i] || *places[i] != '/')
            continue;
        snprintf(session.folder, sizeof session.folder, "%s/hermes-egress-run.XXXXXX", places[i]);
        session.owns_folder = mkdtemp(session.folder);
    }
    if (session.owns_folder && exec_request_write_files(&session.exec_request, session.folder))
        return true;
    perror("hermes-egress: cannot write the trust files on the far side; set TMPDIR there");
    return false;
}

/* In a network that others use too, the usual port may be theirs. */
static int bind_any_port(void)
{
    struct sockaddr_in bound = {0};
    int fd = loopback_listeners_bind(LOOPBACK_BYTES, 0, SOCK_STREAM);
    if (fd >= 0 && getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) == 0)
        snprintf(session.proxy, sizeof session.proxy, "127.0.0.1:%u", ntohs(bound.sin_port));
    return fd;
}

static int bind_usual_port(void)
{
    return loopback_listeners_bind(LINK_ADDRESS_BYTES, htons(LINK_PROXY_PORT), SOCK_STREAM);
}

static bool is_out_of_reach(const char *advice)
{
    const char *open = network_probe(session.exec_request.probes);
    if (open)
        fprintf(stderr,
                "hermes-egress: the sandbox can connect to %s, so the command is not run. %s\n",
                open, advice);
    return !open;
}

static bool accept_shared_network(void)
{
    bool is_probed = *session.exec_request.probes;
    if (is_probed && !session.exec_request.needs_block &&
        !is_out_of_reach("It permits no network namespace, and nothing enforces its NetworkPolicy; "
                         "use a network plugin that does, and no policy that opens this pod"))
        return false;
    fputs(is_probed || network_namespace_is_closed()
              ? "hermes-egress: the far side permits no network namespace, but has no network "
                "either; only clients that use HTTPS_PROXY get out\n"
              : "hermes-egress: the far side permits no unprivileged network namespace, so "
                "egress there is not enforced: the keys stay here, but the command can go "
                "around the proxy\n",
          stderr);
    return true;
}

static bool reach_by_stream(void)
{
    if (!make_folder() ||
        (session.exec_request.needs_block &&
         !is_out_of_reach("The vendor was asked to block its network, and has not")))
        return false;
    bool is_isolated = network_namespace_enter(session.folder);
    if (!is_isolated && !accept_shared_network())
        return false;

    int proxy = is_isolated ? bind_usual_port() : bind_any_port();
    if (proxy < 0)
        perror("hermes-egress: cannot open a proxy port on the far side's loopback");
    forwarder_serve_proxy(proxy);
    return proxy >= 0 && forwarder_open(is_isolated, on_control_message);
}

static bool reach_by_link(void)
{
    int proxy = bind_usual_port();
    if (proxy >= 0 && listener_holder_start(INSIDE_FOLDER, proxy, HOLDS_ALL_PORTS) >= 0)
        return close(proxy) == 0;
    fputs("hermes-egress: the sandbox cannot reach the proxy; see `hermes-egress status`\n",
          stderr);
    return false;
}

static int watch_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, COMMAND_STOPPED_SIGNAL);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* Its last output goes first, since that puts the terminal back in order. */
static void report_stop(void)
{
    for (int i = 0; i < TURNS_BEFORE_STOP && forwarder_turn(-1, LAST_TURN_MS, on_control_message);
         i++)
        ;
    control_messages_send(&session.control, bytes_at((char[]){MESSAGE_STOPPED}, 1));
}

/* False if the stream ends first, or we are told to. */
static bool serve_command(int signals, int *exit_code)
{
    while (forwarder_turn(signals, -1, on_control_message)) {
        struct signalfd_siginfo info;
        if (read(signals, &info, sizeof info) != sizeof info)
            continue;
        if (info.ssi_signo == COMMAND_STOPPED_SIGNAL)
            report_stop();
        else if (info.ssi_signo != SIGCHLD)
            return false;
        else if (command_collect(&session.command, exit_code))
            return true;
    }
    return false;
}

static bool turn_until_signal(int own)
{
    return forwarder_turn(own, -1, on_control_message) && !session.early_signal;
}

static void count_signal(struct bytes message)
{
    session.late_signals += bytes_peek(message, 0) == MESSAGE_SIGNAL;
}

/* The first may have been meant for the command. */
static bool turn_until_second_signal(int own)
{
    return forwarder_turn(own, -1, count_signal) && session.late_signals < 2;
}

static bool run(const char *reach, int *exit_code)
{
    int signals = watch_signals();
    if (signals < 0 || (strcmp(reach, REACH_STREAM) == 0 && !reach_by_stream()) ||
        (strcmp(reach, REACH_LINK) == 0 && !reach_by_link()))
        return true;
    platform_forbid_dumps();
    exec_request_set_variables(&session.exec_request, session.folder, session.proxy);
    bool has_folders = synced_folders_fetch(&session.exec_request, turn_until_signal);
    if (session.early_signal)
        *exit_code = 128 + session.early_signal;
    else if (!has_folders)
        return true;
    else if (command_start(&session.command, &session.exec_request))
        return serve_command(signals, exit_code);
    else
        perror("hermes-egress: cannot start a process in the sandbox");
    return true;
}

/* The bridge ends the stream once it has the exit code and all of the output. */
static void report(int exit_code)
{
    mux_finish(session.command.output);
    mux_finish(session.command.errors);
    for (int i = 0; i < LAST_TURNS && forwarder_turn(-1, i ? LAST_TURN_MS : 0, NULL); i++)
        if (mux_is_sent(1))
            break;
    control_messages_send(&session.control, bytes_at((char[]){MESSAGE_EXIT, (char)exit_code}, 2));
    while (forwarder_turn(-1, -1, NULL))
        ;
}

int run_session(char **argv)
{
    int exit_code = EXIT_LAUNCH_FAILED;
    platform_allow_many_descriptors();
    if (!forwarder_begin(&session.control) || !exec_request_receive(&session.exec_request) ||
        !command_connect(&session.command, &session.exec_request))
        return EXIT_LAUNCH_FAILED;

    bool is_heard = run(argv[0], &exit_code);
    if (strcmp(argv[0], REACH_SHARED) != 0)
        command_clear_away();
    synced_folders_return(turn_until_second_signal);
    if (session.owns_folder && empty_folder((char *[]){session.folder}) == 0)
        rmdir(session.folder);
    if (is_heard)
        report(exit_code);
    return 0;
}
