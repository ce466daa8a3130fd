#include "proxy/supervisor/supervisor.h"

#include <errno.h>
#include <signal.h>

#include "base/log.h"
#include "base/mask.h"
#include "base/platform.h"
#include "proxy/ipc/control.h"
#include "proxy/supervisor/audit_writer.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/control_server.h"
#include "proxy/supervisor/daemon_log.h"
#include "proxy/supervisor/metrics_listener.h"
#include "proxy/supervisor/permits.h"
#include "proxy/supervisor/questions.h"
#include "proxy/supervisor/reload.h"
#include "proxy/supervisor/renewal.h"
#include "proxy/supervisor/sandboxes.h"
#include "proxy/supervisor/shared_listener.h"
#include "proxy/supervisor/state_change.h"
#include "proxy/supervisor/sweep.h"
#include "proxy/supervisor/worker_pool.h"
#include "state/daemon_lock.h"
#include "state/folder.h"

struct supervisor supervisor;

static struct {
    struct supervisor_options *options;
    struct timer tick, impatience;
    struct watch signals[3];
    millis started;
    bool has_reported, failed;
} self;

static void report(const struct error *error)
{
    if (!self.has_reported)
        self.options->started(error);
    self.failed |= error && !self.has_reported;
    self.has_reported = true;
}

/* Open requests have `grace` to finish. */
static void supervisor_stop(millis grace)
{
    if (supervisor.stopping)
        return;
    supervisor.stopping = true;
    control_stop();
    if (daemon_lock_holder() && !state_is_read_only())
        metrics_listener_close(); /* its socket is the successor's now */
    shared_stop(grace);
    sandboxes_stop(grace);
    worker_pool_stop();
    supervisor_note_progress();
}

/* The old daemon finishes its requests by the old policy, so a restart is not done before it has.
 */
static void await_predecessor(void)
{
    pid_t predecessor = self.options->takes_over ? daemon_lock_holder() : 0;
    if (!predecessor) {
        report(NULL);
        return;
    }
    if (predecessor > 0 && clock_steady() - self.started > 2 * DRAIN_TIME)
        kill(predecessor, SIGKILL);
    timer_set(&self.impatience, 5);
}

static void on_progress(UNUSED void *owner)
{
    control_note_progress();
    if (supervisor.stopping && worker_pool_is_gone() && state_changes_are_over())
        loop_stop();
    if (!supervisor.is_serving && !supervisor.stopping && worker_pool_is_current() &&
        state_changes_are_over()) {
        supervisor.is_serving = true;
        log_line("serving, as version " VERSION);
    }
    if (supervisor.is_serving && !self.has_reported)
        await_predecessor();

    /* A caller's deadline for the stop. */
    if (supervisor.stopping)
        timer_set(&self.impatience, 100);
}

static void on_tick(UNUSED void *owner)
{
    static unsigned ticks;
    struct error error;
    timer_set(&self.tick, SECONDS(1));
    if (supervisor.stopping)
        return;

    if (daemon_lock_is_lost()) {
        log_line("%s has been deleted or moved, so the daemon ends", state_path(STATE_DAEMON_LOCK));
        supervisor_stop(0);
        return;
    }
    if (!supervisor.is_serving && ++ticks > 20) {
        error_set(&error, false, "its workers do not start; see %s", state_path(STATE_DAEMON_LOG));
        report(&error);
        supervisor_stop(DRAIN_TIME);
        return;
    }

    state_changes_tick();
    reload_tick();
    renewal_tick();
    permits_tick();
    questions_tick();
    daemon_log_rotate();
    sweep_start();
    worker_pool_tick();
    supervisor_note_progress();
}

static void stop_gently(void)
{
    supervisor_stop(DRAIN_TIME);
}

static void on_stop_signal(UNUSED void *owner)
{
    stop_gently();
}

static void on_reload_signal(UNUSED void *owner)
{
    if (!supervisor.stopping)
        reload_request(RELOAD_ALL, NULL);
}

static void watch_signals(void)
{
    watch_init(&self.signals[0], WATCH_SIGNAL, SIGTERM, on_stop_signal, NULL);
    watch_init(&self.signals[1], WATCH_SIGNAL, SIGINT, on_stop_signal, NULL);
    watch_init(&self.signals[2], WATCH_SIGNAL, SIGHUP, on_reload_signal, NULL);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (size_t i = 0; i < COUNT(self.signals); i++)
        watch_start(&self.signals[i]);
}

/* Replicas share their state, so they have neither a lock nor a control socket in it. */
static bool take_lock(const struct supervisor_options *options, struct error *error)
{
    if (options->takes_over)
        return (handover_fetch(error) || error->number == ESRCH) && daemon_lock_join(error);
    return state_is_read_only() || daemon_lock_claim(error);
}

/* All that can fail comes before the old daemon is told to stop. One that does not hear that is
 * killed in the end. What it has changed since we read the tokens is read again. */
static bool prepare(struct supervisor_options *options, struct error *error)
{
    supervisor.snapshot = options->snapshot;
    if (!take_lock(options, error) || !audit_log_open(error) ||
        !reload_prepare_first(options->tolerates_taken_port, error))
        return false;
    if (!options->takes_over)
        return true;
    if (!control_call(CONTROL_STOP, NULL, NULL, error) || !state_change_catch_up(error))
        log_line("as the old daemon stops: %s", error->text);
    return true;
}

static void serve(void)
{
    struct error error;
    error_set(&error, false, "the daemon was stopped as it started");
    loop_begin();
    timer_init(&self.tick, on_tick, NULL);
    timer_init(&self.impatience, on_progress, NULL);
    watch_signals();
    jobs_begin();
    permits_begin();
    worker_pool_begin();

    if (state_is_read_only() || control_open(stop_gently, &error)) {
        self.started = clock_steady();
        reload_serve_first();
        sweep_start();
        handover_end();
        worker_pool_tick();
        timer_set(&self.tick, SECONDS(1));
        supervisor_note_progress();
        loop_run();
        log_line("stopped");
    }
    report(&error);

    control_close();
    metrics_listener_close();
    permits_end();
    audit_log_flush();
    jobs_end();
    worker_pool_end();
    timer_stop(&self.tick);
    timer_stop(&self.impatience);
    task_cancel(&supervisor.progress);
    for (size_t i = 0; i < COUNT(self.signals); i++)
        watch_stop(&self.signals[i]);
    loop_end();
}

bool supervisor_run(struct supervisor_options *options)
{
    struct error error;
    supervisor.shell = options->shell;
    supervisor.authority = options->authority;
    self.options = options;
    mask_by_daemon = NULL;
    supervisor.progress = TASK(on_progress, NULL);

    platform_allow_many_descriptors();
    if (prepare(options, &error))
        serve();
    else
        report(&error);

    handover_end();
    state_changes_end(supervisor.is_serving && !daemon_lock_holder());
    audit_log_close();
    snapshot_free(supervisor.snapshot);
    authority_free(supervisor.authority);
    token_store_free(supervisor.tokens);
    if (jobs_are_over())
        variables_free(&supervisor.shell);
    return !self.failed;
}
