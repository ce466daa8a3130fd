/* `start` and `restart`: turning this process, or a child of it, into the supervisor. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/platform.h"
#include "base/process.h"
#include "base/say.h"
#include "cli/commands/commands.h"
#include "cli/common/daemon.h"
#include "cli/output/terminal.h"
#include "proxy/ipc/control.h"
#include "proxy/ipc/status.h"
#include "proxy/net/sockets.h"
#include "proxy/supervisor/supervisor.h"
#include "state/daemon_lock.h"
#include "state/folder.h"

enum { REPORT_FD = 3 };

struct start_mode {
    bool replaces, tolerates_taken_port, detaches;
};

static bool is_harmless(struct bytes name)
{
    return strv_has(STRV("PATH", "HOME", "LANG", "TZ", "TMPDIR", "SSL_CERT_FILE", "OPENSSL_CONF",
                         "OPENSSL_MODULES", "LOCALDOMAIN", "RES_OPTIONS", "HOSTALIASES",
                         "NOTIFY_SOCKET"),
                    name) ||
           bytes_starts(name, "LD_") || bytes_ends(name, "SAN_OPTIONS");
}

/* Any variable may be a key. /proc/PID/environ shows the very strings that we were started with,
 * so they are overwritten, not just unset. */
static void move_environment(struct variables *guarded)
{
    variables_add_environment(guarded, (strv)environ);
    char **kept = environ;
    for (char **entry = environ; *entry; entry++) {
        struct bytes rest = bytes_of(*entry);
        if (is_harmless(bytes_cut(&rest, '=')))
            *kept++ = *entry;
        else
            sodium_memzero(*entry, strlen(*entry));
    }
    *kept = NULL;
}

static bool load_authority(struct supervisor_options *options, struct error *error)
{
    bool created;
    AUTO_FD lock = state_lock(error);
    return lock >= 0 &&
           (state_is_read_only() ||
            authority_ensure(buf_view(&options->snapshot->roots.pem), &created, error)) &&
           (options->authority = authority_load(error));
}

/* An address that the running daemon does not have is tried before that daemon is stopped. */
static bool check_new_addresses(const cJSON *status, const struct config *config,
                                struct error *error)
{
    AUTO_STRVEC present = {0};
    json_strvec(status, "listen", &present);

    for (size_t i = 0; json_flag(status, "running") && i < config->listen.count; i++) {
        const struct address *wanted = &config->listen.items[i];
        AUTO_STRING *port = string_format(":%u", wanted->port);
        bool is_ours = false;
        for (strv address = strvec_items(&present); *address; address++)
            is_ours |= bytes_ends(bytes_of(*address), port);

        AUTO_FD trial = is_ours ? -1 : socket_listen(wanted);
        if (!is_ours && trial < 0)
            return fail(error, "cannot listen on %s: %s. " TAKEN_PORT_ADVICE,
                        address_format(wanted).text, strerror(errno));
    }
    return true;
}

/* A daemon of an earlier release, or one that is stuck, hands over no sockets and is just stopped.
 */
static bool make_way(struct supervisor_options *options, struct error *error)
{
    AUTO_JSON *status = daemon_lock_holder() ? daemon_status(false, error) : NULL;
    options->takes_over = daemon_speaks(status, PROTOCOL_WITH_HANDOVER);
    return options->takes_over ||
           (check_new_addresses(status, options->snapshot->config, error) && daemon_stop(error));
}

/* The turn is kept until the daemon serves, so no command changes what has been read. */
static int turn = -1;

static bool await_turn(struct start_mode mode, struct error *error)
{
    turn = state_await_turn(error);
    if (turn < 0 || mode.replaces || state_is_read_only() || !daemon_lock_holder())
        return turn >= 0;
    return daemon_lock_fail_taken(error);
}

/* Otherwise a command that the user has interrupted would take effect later. */
static bool check_still_wanted(struct start_mode mode, struct error *error)
{
    return !mode.detaches || poll(&(struct pollfd){.fd = REPORT_FD}, 1, 0) <= 0 ||
           fail(error, "the command was interrupted");
}

static bool prepare(struct supervisor_options *options, struct start_mode mode, struct error *error)
{
    state_path(STATE_FOLDER); /* while the variables that name it are still there */
    move_environment(&options->shell);
    options->tolerates_taken_port = mode.tolerates_taken_port;
    if (!await_turn(mode, error) || !(options->snapshot = snapshot_load(&options->shell, error)) ||
        !check_still_wanted(mode, error) || !load_authority(options, error))
        return false;

    AUTO_STRVEC warnings = {0};
    snapshot_warnings(options->snapshot, &warnings);
    say_each(strvec_items(&warnings));
    return !mode.replaces || make_way(options, error);
}

static bool leave_terminal(struct error *error)
{
    const char *path = state_path(STATE_DAEMON_LOG);
    AUTO_FD log = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    AUTO_FD nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (log < 0 || nothing < 0 || chdir("/") != 0)
        return fail_errno(error, "cannot open %s", path);
    dup2(nothing, STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    return true;
}

/* The report is one byte if the daemon serves, and otherwise the error. */
static void report(const struct error *error)
{
    release_fd(&turn);
    fd_write(REPORT_FD, error ? bytes_at(error, sizeof *error) : BYTES("!"));
    close(REPORT_FD);
}

static struct error foreground_error;

static void report_here(const struct error *error)
{
    release_fd(&turn);
    if (error)
        foreground_error = *error;
    else
        platform_announce_readiness();
}

static bool serve(struct start_mode mode)
{
    struct supervisor_options options = {.started = mode.detaches ? report : report_here};
    struct error error = {0};
    umask(077);
    if (prepare(&options, mode, &error) && (!mode.detaches || leave_terminal(&error)))
        return supervisor_run(&options);

    options.started(&error);
    snapshot_free(options.snapshot);
    authority_free(options.authority);
    variables_free(&options.shell);
    return false;
}

/* Keys are loaded after the fork, since a child does not inherit locks on memory. */
static bool spawn(struct start_mode mode, struct error *error)
{
    int ends[2];
    fflush(stdout);
    pid_t pid = platform_pipe(ends, BLOCKING) ? fork() : -1;
    if (pid < 0)
        return fail_errno(error, "cannot start the daemon");
    if (pid == 0) {
        setsid();
        fcntl(dup2(ends[1], REPORT_FD), F_SETFD, FD_CLOEXEC);
        platform_close_from(REPORT_FD + 1);
        mode.detaches = true;
        exit(!serve(mode));
    }

    AUTO_FD reports = ends[0];
    AUTO_BUF said = {0};
    close(ends[1]);
    if (fd_read(reports, sizeof *error, &said) && buf_len(&said) == 1)
        return true;

    process_wait(pid);
    if (buf_len(&said) != sizeof *error)
        return fail(error, "the daemon ended as it started; see %s", state_path(STATE_DAEMON_LOG));
    memcpy(error, buf_view(&said).ptr, sizeof *error);
    return false;
}

static void announce(const cJSON *status, const char *state)
{
    AUTO_STRVEC addresses = {0};
    AUTO_BUF list = {0};
    json_strvec(status, "listen", &addresses);
    strv_join(strvec_items(&addresses), ", ", &list);
    printf("hermes-egress %s (pid %ld)%s%s.\n", state, (long)json_number(status, "pid"),
           addresses.count ? " on " : "", buf_string(&list));
    if (json_text(status, "listen_error"))
        say("%s", json_text(status, "listen_error"));
}

/* Another start may win the lock, and a daemon that is stopping holds it a little longer. */
static bool start_detached(struct start_mode mode, struct error *error)
{
    for (millis deadline = clock_steady() + SECONDS(15); clock_steady() < deadline;
         clock_sleep(20)) {
        bool started = false;
        if (mode.replaces || !daemon_lock_holder()) {
            started = spawn(mode, error);
            if (!started && error->number != EAGAIN)
                return false;
        }
        mode.replaces = false;

        AUTO_JSON *status = daemon_status(false, error);
        if (!status)
            return false;
        if (json_flag(status, "running")) {
            announce(status, started ? "is running" : "is already running");
            return true;
        }
    }
    return fail(error, "the daemon does not come up; see %s", state_path(STATE_DAEMON_LOG));
}

static bool start(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    struct start_mode mode = {.tolerates_taken_port = flag_given(arguments, "--skip-taken-ports")};
    if (flag_given(arguments, "--read-only"))
        state_make_read_only();
    else if (!flag_given(arguments, "--foreground"))
        return start_detached(mode, error);

    bool served = serve(mode);
    *error = foreground_error;
    return served || (error->number == EROFS &&
                      fail_in(error, "to serve from a read-only state folder, add --read-only"));
}

static bool restart(UNUSED const struct arguments *arguments, UNUSED int *exit_code,
                    struct error *error)
{
    /* A daemon that `run` started without its port is restarted in the same way. */
    AUTO_JSON *status = daemon_status(false, error);
    return start_detached(
        (struct start_mode){true, .tolerates_taken_port = json_text(status, "listen_error")},
        error);
}

const struct command start_command = {
    "start",
    .summary = "Start the daemon, and return once it serves",
    .example = "hermes-egress start",
    .flags =
        (const struct flag[]){
            {"--foreground", .help = "stay attached, and log to standard error"},
            {"--read-only", .help = "as a replica: attached, with the state unchanged and the "
                                    "audit log on standard output"},
            {"--skip-taken-ports",
             .help = "serve sandboxes even if the shared listener's port is taken"},
            {0},
        },
    .run = start,
};

const struct command restart_command = {
    "restart",
    .summary = "Load every key, then replace the running daemon",
    .example = "hermes-egress restart",
    .run = restart,
};
