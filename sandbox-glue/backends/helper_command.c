#include "sandbox-glue/backends/helper_command.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "base/platform.h"
#include "base/say.h"
#include "proxy/ipc/tokenize.h"
#include "proxy/net/link_protocol.h"
#include "sandbox-glue/backends/synced_folders.h"
#include "sandbox-glue/launch/environment.h"
#include "sandbox-glue/launch/injected_files.h"
#include "sandbox-glue/link/bootstrap.h"
#include "sandbox-glue/link/bridge.h"
#include "sandbox-glue/link/foreground.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/link/protocol.h"
#include "state/sandbox_folder.h"

#define ADAPTER_PATIENCE MINUTES(5)

enum { LAST_ROUND_SECONDS = 60 };

_Static_assert((int)MOST_NETWORK_PROBES <= MOST_PROBES, "the helper tries all of them");

enum way { IS_NEARBY, THROUGH_SHELL, THROUGH_ADAPTER };

static void add_item(struct buf *exec_request, int kind, struct bytes value)
{
    buf_add_byte(exec_request, kind);
    buf_add_number(exec_request, 4, value.len + 1);
    buf_add(exec_request, value);
    buf_add_byte(exec_request, '\0');
}

static void add_items(struct buf *exec_request, int kind, strv values)
{
    for (; *values; values++)
        add_item(exec_request, kind, bytes_of(*values));
}

static bool add_files(struct buf *exec_request, const char *sandbox, struct error *error)
{
    for (strv name = injected_file_names; *name; name++) {
        AUTO_STRING *path = sandbox_link_path(sandbox, *name);
        AUTO_BUF file = {0};
        if (!file_exists(path))
            continue;
        buf_add(&file, bytes_at(*name, strlen(*name) + 1));
        if (!file_read(path, 32 * MIB, &file, error))
            return false;
        add_item(exec_request, EXEC_FILE, buf_view(&file));
    }
    return true;
}

bool helper_command_wants_terminal(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

static void add_terminal(struct buf *exec_request)
{
    struct winsize window = {0};
    ioctl(STDIN_FILENO, TIOCGWINSZ, &window);
    add_item(exec_request, EXEC_TERMINAL, bytes_at(&window, sizeof window));
    if (!isatty(STDERR_FILENO))
        add_item(exec_request, EXEC_ERRORS_APART, NO_BYTES);
}

static void add_variables(const struct helper_command *job, struct buf *exec_request)
{
    AUTO_STRVEC variables = {0};
    environment_merge(&variables, job->defaults);
    if (job->plan->synced_path && job->plan->home)
        strvec_set(&variables, BYTES("HOME"), bytes_of(job->plan->home));
    if (!plan_is_air_gap(job->plan))
        environment_for_link(job->plan->config, NULL, &variables);
    environment_admit(&variables, strvec_items(&job->admitted->variables));
    add_items(exec_request, EXEC_VARIABLE, strvec_items(&variables));
}

static void add_folders(const struct helper_command *job, bool is_remote, struct buf *exec_request)
{
    const struct plan *plan = job->plan;
    AUTO_STRING *planned = plan->synced_path ? plan_workdir(plan)
                           : is_remote       ? string_copy(plan->config->sandbox.cwd)
                                             : NULL;
    add_items(exec_request, EXEC_FOLDER, STRV(job->folder ? job->folder : planned));
    add_items(exec_request, EXEC_SYNCED_PATH, STRV(plan->synced_path));
    for (size_t i = 0; plan->synced[i].name; i++)
        add_item(exec_request, EXEC_SYNCED, bytes_of(plan->synced[i].name));
}

static void add_probes(const struct helper_command *job, struct buf *exec_request)
{
    const struct sandbox_settings *settings = &job->plan->config->sandbox;
    for (size_t i = 0; job->network != NETWORK_ANY && i < settings->probes.count; i++)
        add_item(exec_request, EXEC_PROBE,
                 bytes_of(address_format(&settings->probes.items[i]).text));
    if (job->network == NETWORK_BLOCKED)
        add_item(exec_request, EXEC_NEEDS_BLOCK, NO_BYTES);
}

/* A file in memory, or -1. */
static int write_exec_request(const struct helper_command *job, bool is_remote, struct error *error)
{
    AUTO_BUF exec_request = {.care = BUF_WIPED};
    if (helper_command_wants_terminal())
        add_terminal(&exec_request);
    if (job->admitted)
        add_variables(job, &exec_request);
    add_items(&exec_request, EXEC_ARGUMENT,
              job->admitted ? strvec_items(&job->admitted->command) : job->command);
    add_folders(job, is_remote, &exec_request);
    add_probes(job, &exec_request);
    if (is_remote && !add_files(&exec_request, job->sandbox->name, error))
        return -1;

    AUTO_FD file = platform_memory_file();
    if (file >= 0 && fd_write(file, buf_view(&exec_request)) && lseek(file, 0, SEEK_SET) == 0)
        return take_fd(&file);
    error_set_errno(error, "cannot pass the command on");
    return -1;
}

struct terminal_session {
    struct bridge bridge;
    struct termios usual;
    bool is_raw, may_suspend;
    unsigned *grace; /* in seconds, for the last changes to come back */
};

/* The helper ends the command when its stream ends, too. This is called each second. */
static void end_bridge(const void *owner)
{
    const struct terminal_session *session = owner;
    kill(session->bridge.pid, *session->grace ? BRIDGE_KILL_SIGNAL : SIGKILL);
    *session->grace -= *session->grace > 0;
}

/* The terminal inside does the echoing and the editing. */
static void make_raw(const struct terminal_session *session)
{
    struct termios raw = session->usual;
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

/* Our whole group is suspended, as the terminal itself would do it. */
static void follow_suspension(const void *owner)
{
    const struct terminal_session *session = owner;
    if (!bridge_is_suspended(&session->bridge))
        return;
    if (session->may_suspend) {
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &session->usual);
        kill(0, SIGTSTP);
        make_raw(session);
    }
    bridge_resume(&session->bridge);
}

static bool serve_exec_request(const struct helper_command *job, struct terminal_session *session,
                               int *exit_code, struct error *error)
{
    struct bridge *bridge = &session->bridge;
    struct foreground_child foreground = {bridge->pid, job->plan->time_limit, .end = end_bridge,
                                          .hear = follow_suspension, .what = session};
    bool is_in_time = foreground_wait(&foreground, exit_code, error);
    enum bridge_outcome outcome = bridge_outcome(bridge);
    if (!is_in_time || outcome == BRIDGE_EXITED)
        return is_in_time;
    *exit_code = EXIT_LAUNCH_FAILED;
    return fail(error, "%s", bridge_explain(outcome));
}

static bool serve(const struct helper_command *job, struct bridge_ends ends, const char *link,
                  int *exit_code, struct error *error)
{
    /* While we are suspended, nothing would enforce a time limit. */
    struct terminal_session session = {.grace =
                                           &(unsigned){ends.files < 0 ? 0 : LAST_ROUND_SECONDS}};
    session.is_raw =
        helper_command_wants_terminal() && tcgetattr(STDIN_FILENO, &session.usual) == 0;
    session.may_suspend = session.is_raw && !job->plan->time_limit;
    if (session.is_raw)
        make_raw(&session);
    bool finished = bridge_start(&session.bridge, ends, link, error) &&
                    serve_exec_request(job, &session, exit_code, error);
    if (session.is_raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &session.usual);
    return finished;
}

static bool run(const struct helper_command *job, struct transport *transport, enum way way,
                int *exit_code, struct error *error)
{
    AUTO_STRING *link =
        way == IS_NEARBY ? NULL : sandbox_link_path(job->sandbox->name, LINK_SOCKET_NAME);
    AUTO_FD exec_request = write_exec_request(job, way != IS_NEARBY, error);
    if (exec_request < 0 ||
        (way != IS_NEARBY &&
         !(way == THROUGH_SHELL ? bootstrap : bootstrap_await)(transport, error)))
        return false;

    struct synced_folders folders = {0};
    struct error loss;
    int files;
    bool finished =
        synced_folders_start(&folders, job->plan, &files, error) &&
        serve(job, (struct bridge_ends){take_fd(&transport->stream), exec_request, files}, link,
              exit_code, error);
    release_fd(&files);
    if (synced_folders_finish(&folders, &loss))
        return finished;
    if (!finished)
        say("%s", error->text);
    *exit_code = *exit_code == EXIT_TIMED_OUT ? EXIT_TIMED_OUT : EXIT_LAUNCH_FAILED;
    *error = loss;
    return false;
}

static bool run_over(const struct helper_command *job, struct child child, enum way way,
                     int *exit_code, struct error *error)
{
    struct transport transport = NO_TRANSPORT;
    bool finished = transport_start(&transport, child, way != THROUGH_SHELL, error) &&
                    run(job, &transport, way, exit_code, error);

    /* Before the transport is waited for, which may take a while. */
    if (!finished && !job->sandbox->spec->is_durable)
        sandbox_unlink(job->sandbox->name, &job->sandbox->denied);
    AUTO_BUF complaints = {0};
    if (way == THROUGH_ADAPTER)
        transport.patience = ADAPTER_PATIENCE;
    if (transport_end(&transport, &complaints) != 0 && way == THROUGH_ADAPTER && finished) {
        *exit_code = EXIT_LAUNCH_FAILED;
        finished = fail(error, "the command has ended, but its sandbox may not have");
    }
    if (finished || buf_len(&complaints) == 0 ||
        (*exit_code == EXIT_TIMED_OUT && way != THROUGH_ADAPTER))
        return finished;
    AUTO_STRING *reason = string_copy(error->text);
    return fail(error, "%s: %.*s", reason, BYTES_ARG(bytes_trim(buf_view(&complaints))));
}

bool helper_command_run_local(const struct helper_command *job, strv launcher, strv kept,
                              int *exit_code, struct error *error)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC environment = {0};
    strvec_add_all(&argv, launcher);
    STRVEC_ADD(&argv, INSIDE_HELPER, "session",
               plan_is_air_gap(job->plan) ? REACH_NONE : REACH_LINK);
    for (; kept && *kept; kept++)
        if (getenv(*kept))
            strvec_set(&environment, bytes_of(*kept), bytes_of(getenv(*kept)));

    struct child child = {strvec_items(&argv), .environment = strvec_items(&environment)};
    return run_over(job, child, IS_NEARBY, exit_code, error);
}

bool helper_command_run_attached(const struct helper_command *job, struct child client,
                                 int *exit_code, struct error *error)
{
    return run_over(job, client, IS_NEARBY, exit_code, error);
}

/* A transport may pass its environment on, as ssh does with SendEnv. */
static bool environment_without_keys(struct strvec *out, struct error *error)
{
    AUTO_TOKENIZED tokenized = {0};
    if (!tokenize_request(NULL, (strv)environ, &tokenized, error))
        return false;
    for (size_t i = 0; environ[i]; i++)
        if (string_is(environ[i], tokenized.texts.items[i]))
            STRVEC_ADD(out, environ[i]);
    return true;
}

bool helper_command_run_remote(const struct helper_command *job, strv prefix, int *exit_code,
                               struct error *error)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC environment = {0};
    strvec_add_all(&argv, prefix);
    STRVEC_ADD(&argv, "sh");
    return injected_files_write(job->sandbox->name, error) &&
           environment_without_keys(&environment, error) &&
           run_over(job,
                    (struct child){strvec_items(&argv), .environment = strvec_items(&environment)},
                    THROUGH_SHELL, exit_code, error);
}

bool helper_command_run_adapter(const struct helper_command *job, strv adapter, int *exit_code,
                                struct error *error)
{
    return injected_files_write(job->sandbox->name, error) &&
           run_over(job, (struct child){.argv = adapter}, THROUGH_ADAPTER, exit_code, error);
}
