#include "sandbox-glue/backends/remote_command.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "base/platform.h"
#include "proxy/ipc/tokenize.h"
#include "proxy/net/link_protocol.h"
#include "sandbox-glue/launch/environment.h"
#include "sandbox-glue/launch/injected_files.h"
#include "sandbox-glue/link/bootstrap.h"
#include "sandbox-glue/link/bridge.h"
#include "sandbox-glue/link/foreground.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/link/protocol.h"
#include "state/sandbox_folder.h"
#include "tokens/kinds/stand_in.h"

static void add_item(struct buf *order, int kind, struct bytes value)
{
    buf_add_byte(order, kind);
    buf_add_number(order, 4, value.len + 1);
    buf_add(order, value);
    buf_add_byte(order, '\0');
}

static void add_items(struct buf *order, int kind, names values)
{
    for (; *values; values++)
        add_item(order, kind, bytes_of(*values));
}

static bool add_files(struct buf *order, const char *sandbox, struct error *error)
{
    for (names name =
             NAMES(BUNDLE_NAME, CERTIFICATE_NAME, JAVA_STORE_NAME, RESOLVER_NAME, ACCOUNT_NAME);
         *name; name++) {
        AUTO_STRING *path = sandbox_link_path(sandbox, *name);
        AUTO_BUF file = {0};
        if (!file_exists(path))
            continue;
        buf_add(&file, bytes_at(*name, strlen(*name) + 1));
        if (!file_read(path, 32 * MIB, &file, error))
            return false;
        add_item(order, ORDER_FILE, buf_view(&file));
    }
    return true;
}

static bool wants_terminal(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

static void add_terminal(struct buf *order, struct words *variables)
{
    struct winsize window = {0};
    ioctl(STDIN_FILENO, TIOCGWINSZ, &window);
    add_item(order, ORDER_TERMINAL, bytes_at(&window, sizeof window));
    if (!isatty(STDERR_FILENO))
        add_item(order, ORDER_ERRORS_APART, NO_BYTES);
    words_set(variables, BYTES("TERM"), bytes_of(getenv("TERM") ? getenv("TERM") : "xterm"));
}

/* A file in memory, or -1. */
static int write_order(const struct session *session, bool with_files, struct error *error)
{
    AUTO_BUF order = {.care = BUF_WIPED};
    AUTO_WORDS variables = {0};
    environment_merge(&variables, session->defaults);
    if (wants_terminal())
        add_terminal(&order, &variables);
    if (!plan_is_air_gap(session->plan))
        environment_for_link(session->plan->config, NULL, &variables);
    environment_admit(&variables, words_list(&session->admitted->variables));

    add_items(&order, ORDER_VARIABLE, words_list(&variables));
    add_items(&order, ORDER_ARGUMENT, words_list(&session->admitted->command));
    add_items(&order, ORDER_FOLDER, NAMES(session->folder));
    if (with_files && !add_files(&order, session->sandbox->name, error))
        return -1;

    AUTO_FD file = platform_memory_file();
    if (file >= 0 && fd_write(file, buf_view(&order)) && lseek(file, 0, SEEK_SET) == 0)
        return take_fd(&file);
    error_set_errno(error, "cannot pass the command on");
    return -1;
}

/* The helper ends the command when its stream ends. */
static void end_bridge(const void *pid)
{
    kill(*(const pid_t *)pid, SIGKILL);
}

static bool attend(const struct session *session, struct bridge *bridge, int *exit_code,
                   struct error *error)
{
    struct attendance attendance = {bridge->pid, session->plan->time_limit, .end = end_bridge,
                                    .what = &bridge->pid};
    bool is_in_time = foreground_wait(&attendance, exit_code, error);
    enum bridge_outcome outcome = bridge_outcome(bridge);
    if (!is_in_time || outcome == BRIDGE_EXITED)
        return is_in_time;
    *exit_code = EXIT_LAUNCH_FAILED;
    return fail(error, "%s", bridge_explain(outcome));
}

static bool run(const struct session *session, struct transport *transport, bool is_afar,
                int *exit_code, struct error *error)
{
    AUTO_STRING *link =
        is_afar ? sandbox_link_path(session->sandbox->name, LINK_SOCKET_NAME) : NULL;
    AUTO_FD order = write_order(session, is_afar, error);
    if (order < 0 || (is_afar && !bootstrap(transport, error)))
        return false;

    /* The far terminal does the echoing and the editing. */
    struct termios usual, raw;
    bool is_raw = wants_terminal() && tcgetattr(STDIN_FILENO, &usual) == 0;
    if (is_raw) {
        raw = usual;
        cfmakeraw(&raw);
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
    struct bridge bridge;
    bool finished = bridge_start(&bridge, take_fd(&transport->stream), link, order, error) &&
                    attend(session, &bridge, exit_code, error);
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &usual);
    return finished;
}

static bool run_over(const struct session *session, struct child child, bool is_afar,
                     int *exit_code, struct error *error)
{
    struct transport transport = NO_TRANSPORT;
    bool finished = transport_start(&transport, child, !is_afar, error) &&
                    run(session, &transport, is_afar, exit_code, error);

    /* Before the transport is waited for, which may take a while. */
    if (!finished)
        sandbox_unlink(session->sandbox->name, &session->sandbox->denied);
    AUTO_BUF complaints = {0};
    transport_end(&transport, &complaints);
    if (finished || buf_len(&complaints) == 0 || *exit_code == EXIT_TIMED_OUT)
        return finished;
    AUTO_STRING *reason = string_copy(error->text);
    return fail(error, "%s: %.*s", reason, BYTES_ARG(bytes_trim(buf_view(&complaints))));
}

bool session_run_here(const struct session *session, names launcher, names kept, int *exit_code,
                      struct error *error)
{
    AUTO_WORDS argv = {0};
    AUTO_WORDS environment = {0};
    words_add_all(&argv, launcher);
    WORDS_ADD(&argv, INSIDE_HELPER, "session",
              plan_is_air_gap(session->plan) ? REACH_NONE : REACH_LINK);
    for (; kept && *kept; kept++)
        if (getenv(*kept))
            words_set(&environment, bytes_of(*kept), bytes_of(getenv(*kept)));

    struct child child = {words_list(&argv), .environment = words_list(&environment)};
    return run_over(session, child, false, exit_code, error);
}

/* A transport may pass its environment on, as ssh does with SendEnv. */
static bool environment_without_keys(struct words *out, struct error *error)
{
    AUTO_DISGUISE disguise = {0};
    if (!disguise_request(NULL, (names)environ, &disguise, error))
        return false;
    for (size_t i = 0; environ[i]; i++)
        if (string_is(environ[i], disguise.texts.items[i]))
            WORDS_ADD(out, environ[i]);
    return true;
}

bool session_run_afar(const struct session *session, names prefix, int *exit_code,
                      struct error *error)
{
    AUTO_WORDS argv = {0};
    AUTO_WORDS environment = {0};
    words_add_all(&argv, prefix);
    WORDS_ADD(&argv, "sh");
    return sandbox_furnish(session->sandbox->name, error) &&
           environment_without_keys(&environment, error) &&
           run_over(session,
                    (struct child){words_list(&argv), .environment = words_list(&environment)},
                    true, exit_code, error);
}
