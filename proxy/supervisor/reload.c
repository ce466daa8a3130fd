#include "proxy/supervisor/reload.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/metrics_listener.h"
#include "proxy/supervisor/shared_listener.h"
#include "proxy/supervisor/state_change.h"
#include "proxy/supervisor/worker_pool.h"
#include "state/folder.h"

/* A reload has three steps: reading on a thread, binding on the loop, and a change to the state. */
struct reload {
    struct job job;
    struct list waiters;
    enum reload_depth depth;
    struct keyring earlier;
    struct snapshot *result;
    struct error error;
};

static struct reload *running, *next;

/* For the snapshot that is about to come into force. */
static struct {
    struct listeners listeners;
    int metrics;
} bound = {.metrics = -1};

static uint64_t authority_stamp;

static void unbind(void)
{
    descriptors_close(&bound.listeners.sockets);
    release_fd(&bound.metrics);
}

static bool bind_for(const struct config *config, bool tolerates_taken_port, struct error *error)
{
    return shared_bind(config, tolerates_taken_port, &bound.listeners, error) &&
           metrics_listener_bind(config, &bound.metrics, error);
}

static void serve_bound(void)
{
    const struct config *config = supervisor.snapshot->config;
    metrics_listener_serve(config, take_fd(&bound.metrics));
    shared_serve(&bound.listeners, config->workers);
    bound.listeners = (struct listeners){0};
}

static bool write_bundle(struct state_change *change, struct error *error)
{
    return authority_write_bundle(supervisor.authority, buf_view(&change->snapshot->roots.pem),
                                  error);
}

static struct state_change *change_for(struct snapshot *snapshot,
                                       const struct state_change_kind *kind)
{
    struct state_change *change = NEW(struct state_change);
    change->kind = kind;
    change->snapshot = snapshot;
    return change;
}

bool reload_prepare_first(bool tolerates_taken_port, struct error *error)
{
    static const struct state_change_kind kind = {.work = write_bundle};
    struct snapshot *snapshot = supervisor.snapshot;
    authority_stamp = file_stamp(state_path(STATE_CA_CERTIFICATE));
    return bind_for(snapshot->config, tolerates_taken_port, error) &&
           state_change_run(change_for(snapshot, &kind), error);
}

void reload_serve_first(void)
{
    serve_bound();
}

static void start_next(void);

static void end_reload(struct reload *reload, const struct error *error)
{
    log_line("%s%s", error ? "the old config stays in force: " : "reloaded",
             error ? error->text : "");
    unbind();
    waiters_tell(&reload->waiters, error);
    snapshot_free(reload->result);
    keyring_free(&reload->earlier);
    free(reload);
    running = NULL;
    start_next();
}

static bool adopt(struct state_change *change, bool has_succeeded, struct error *error)
{
    if (has_succeeded && supervisor.stopping)
        error_set(error, false, "the daemon is stopping");
    if (!has_succeeded || supervisor.stopping) {
        end_reload(running, error);
        return false;
    }
    snapshot_inherit(change->snapshot, supervisor.snapshot);
    snapshot_free(supervisor.snapshot);
    supervisor.snapshot = snapshot_hold(change->snapshot);
    serve_bound();
    worker_pool_update();
    end_reload(running, NULL);
    return true;
}

static void read_files(struct job *job)
{
    struct reload *reload = OWNER(job, struct reload, job);
    reload->result = snapshot_load_after(&reload->earlier, reload->depth == RELOAD_EDIT,
                                         &supervisor.shell, &reload->error);
}

static void on_read(struct job *job)
{
    static const struct state_change_kind kind = {write_bundle, .finish = adopt};
    struct reload *reload = OWNER(job, struct reload, job);
    struct snapshot *snapshot = reload->result;
    struct error error = reload->error;
    if (snapshot && supervisor.stopping)
        error_set(&error, false, "the daemon is stopping");
    if (snapshot && !supervisor.stopping && bind_for(snapshot->config, shared_problem(), &error))
        state_change_start(change_for(snapshot, &kind), NULL);
    else
        end_reload(reload, &error);
}

static void start_next(void)
{
    static struct job_queue queue = {.most_threads = 1};
    if (running || !next || supervisor.stopping)
        return;
    running = next;
    next = NULL;
    keyring_copy(&running->earlier, &supervisor.snapshot->keyring);
    job_start(&queue, &running->job);
}

void reload_request(enum reload_depth depth, struct waiter *waiter)
{
    if (!next) {
        next = NEW(struct reload);
        next->job = (struct job){.work = read_files, on_read};
        error_set(&next->error, false, "no thread could be started");
    }
    next->depth = depth > next->depth ? depth : next->depth;
    waiters_add(&next->waiters, waiter);
    start_next();
}

struct authority_change {
    struct state_change change;
    struct authority *authority;
};

/* `rotate-ca` has written a bundle too, so the CA is good even if ours cannot be written. */
static bool read_authority(struct state_change *change, struct error *error)
{
    struct authority *authority = authority_load(error);
    OWNER(change, struct authority_change, change)->authority = authority;
    if (authority &&
        !authority_write_bundle(authority, buf_view(&change->snapshot->roots.pem), error))
        log_line("%s", error->text);
    return authority;
}

static bool adopt_authority(struct state_change *change, bool has_succeeded,
                            UNUSED struct error *error)
{
    if (!has_succeeded)
        return false;
    authority_free(supervisor.authority);
    supervisor.authority = OWNER(change, struct authority_change, change)->authority;
    worker_pool_change_authority();
    return true;
}

void reload_authority(struct waiter *waiter)
{
    static const struct state_change_kind kind = {read_authority, adopt_authority,
                                                  "the CA has changed, and cannot be put in force",
                                                  .ignores_tokens = true};
    struct state_change *change = &NEW(struct authority_change)->change;
    change->kind = &kind;
    authority_stamp = file_stamp(state_path(STATE_CA_CERTIFICATE));
    state_change_start(change, waiter);
}

void reload_tick(void)
{
    uint64_t stamp = file_stamp(state_path(STATE_CA_CERTIFICATE));
    if (stamp && stamp != authority_stamp)
        reload_authority(NULL);
}
