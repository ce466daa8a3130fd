#include "proxy/supervisor/worker_pool.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/platform.h"
#include "base/process.h"
#include "proxy/confine/confinement.h"
#include "proxy/ipc/messages.h"
#include "proxy/net/channel.h"
#include "proxy/policy/audit_journal.h"
#include "proxy/supervisor/broker.h"
#include "proxy/supervisor/charges.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/daemon_log.h"
#include "proxy/supervisor/leaf_signer.h"
#include "proxy/supervisor/worker_records.h"
#include "proxy/supervisor/worker_requests.h"

#define TOKEN_BATCH (128 * KIB)

enum {
    MOST_UNANSWERED_PINGS = 5,
    RESTART_PAUSE = 250, /* after a worker that did not last a second */
    EXIT_ALLOWANCE = 400,
    SPARE_DELAY = 200, /* so that it does not compete with whoever took the last one */
};

static struct {
    struct list workers;
    struct worker *spare;
    size_t empty_slots;
    bool knows_confinement;
    unsigned unconfined; /* the parts that any worker has lacked */
    struct timer spare_timer;
    struct watch child_ended;
} pool;

static void kill_worker(void *owner)
{
    const struct worker *worker = owner;
    if (worker->pid)
        kill(worker->pid, SIGKILL);
}

static void empty_slot(struct worker_slot *slot, const struct worker *worker)
{
    slot->worker = NULL;
    slot->linked = false;
    if (worker->is_leaving) {
        requests_release(slot);
        return;
    }
    pool.empty_slots++;
    timer_set(&slot->refill, clock_steady() - worker->started < SECONDS(1) ? RESTART_PAUSE : 0);
}

/* A worker is gone once it is reaped and all that it sent has been read. */
static void free_if_gone(struct worker *worker)
{
    if (worker->pid || worker->channel)
        return;
    list_remove(&worker->node);
    daemon_log_unwatch(worker);
    timer_stop(&worker->last_chance);
    loop_free_later(worker);

    struct worker_slot *slot = worker->slot;
    if (slot && worker->is_leaving && slot->closed)
        slot->closed(slot);
    if (slot)
        empty_slot(slot, worker);
    supervisor_note_progress();
}

static void on_broken(void *owner)
{
    struct worker *worker = owner;
    channel_close(worker->channel);
    worker->channel = NULL;
    requests_end(worker);
    if (pool.spare == worker)
        pool.spare = NULL;

    /* It is on its way out; a sanitizer may still have a report to write. */
    timer_set(&worker->last_chance, worker->is_leaving ? SECONDS(5) : EXIT_ALLOWANCE);
    free_if_gone(worker);
}

static void note_confinement(unsigned parts)
{
    unsigned missing = CONFINED_FULLY & ~parts & ~pool.unconfined;
    for (size_t i = 0; i < COUNT(confinement_parts); i++)
        if (missing & confinement_parts[i].part)
            log_line("workers run without %s: %s", confinement_parts[i].name,
                     confinement_parts[i].needs);
    pool.unconfined |= missing;
    pool.knows_confinement = true;
    supervisor_note_progress();
}

/* It is believed because it is said once, before the worker has read a byte of anybody's. */
static bool on_confined(struct worker *worker, struct wire *in)
{
    worker->has_told_confinement = true;
    note_confinement((unsigned)wire_number(in, CONFINED_FULLY));
    return wire_done(in);
}

static void on_message(void *owner, struct message *message)
{
    struct worker *worker = owner;
    if (worker->has_told_confinement
            ? requests_serve(worker, message)
            : message->type == FROM_WORKER_CONFINED && on_confined(worker, &message->body))
        return;

    log_line("worker %ld sent a malformed message, and is killed", (long)worker->pid);
    kill_worker(worker);
    on_broken(worker);
}

static void on_child_ended(UNUSED void *owner)
{
    LIST_EACH (struct worker, worker, &pool.workers, node) {
        int status;
        if (!worker->pid || waitpid(worker->pid, &status, WNOHANG) != worker->pid)
            continue;
        if (!worker->is_leaving || status != 0)
            log_line("worker %ld (%s) ended unexpectedly, with status %d", (long)worker->pid,
                     worker->slot ? worker->slot->holder : "spare", process_exit_code(status));
        worker->pid = 0;
        free_if_gone(worker);
    }
}

static struct worker *start_worker(void)
{
    static const struct channel_events events = {on_message, on_broken};
    struct error error;
    int pair[2] = {-1, -1}, errors[2] = {-1, -1};
    AUTO_FD journal = audit_journal_create();
    bool has_all =
        journal >= 0 && platform_socket_pair(pair, BLOCKING) && platform_pipe(errors, BLOCKING);
    AUTO_FD ours = pair[0];
    AUTO_FD theirs = pair[1];
    AUTO_FD our_errors = errors[0];
    AUTO_FD their_errors = errors[1];
    if (!has_all) {
        log_line("cannot start a worker: %s", strerror(errno));
        return NULL;
    }

    AUTO_STRVEC environment = {0};
    confinement_environment(&environment);
    pid_t pid;
    struct child child = {STRV("hermes-egress", WORKER_COMMAND),
                          platform_own_image(),
                          strvec_items(&environment),
                          .in = CHILD_NULL,
                          .out = CHILD_NULL,
                          .err = CHILD_FD(their_errors),
                          .extra = CHILD_FD(theirs),
                          .own_group = true};
    if (!process_start(&child, &pid, &error)) {
        log_line("cannot start a worker: %s", error.text);
        return NULL;
    }

    struct worker *worker = NEW(struct worker);
    *worker = (struct worker){.pid = pid,
                              .started = clock_steady(),
                              .journal = take_fd(&journal),
                              .errors = take_fd(&our_errors)};
    worker->channel = channel_open(take_fd(&ours), LARGEST_FROM_WORKER, false, &events, worker);
    requests_begin(worker);
    timer_init(&worker->last_chance, kill_worker, worker);
    list_append(&pool.workers, &worker->node);
    daemon_log_watch(worker);
    return worker;
}

static void keep_a_spare(UNUSED void *owner)
{
    if (!pool.spare && !supervisor.stopping)
        pool.spare = start_worker();
}

/* Whatever changes a worker's rules or grants ends with this. */
static void pack_keys(const struct worker *worker, struct buf *out)
{
    broker_drop_policy(worker->slot);
    keys_pack(supervisor.snapshot->config, &supervisor.snapshot->keyring,
              token_store_find(supervisor.tokens, worker->slot->holder), out);
}

static void send_policy(struct worker *worker)
{
    const struct snapshot *snapshot = supervisor.snapshot;
    struct buf body = GUARDED_BUF;
    wire_put_number(&body, ++worker->policy_sent);
    wire_put_bytes(&body, buf_view(&snapshot->roots.index));
    rules_pack(snapshot->config, worker->slot->spec, &body);
    pack_keys(worker, &body);
    channel_send(worker->channel, TO_WORKER_POLICY, &body, NULL);
}

static void send_keys(struct worker *worker)
{
    struct buf body = GUARDED_BUF;
    wire_put_number(&body, ++worker->policy_sent);
    pack_keys(worker, &body);
    channel_send(worker->channel, TO_WORKER_KEYS, &body, NULL);
}

static void send_batch(struct worker *worker, struct buf *batch)
{
    if (buf_len(batch))
        channel_send(worker->channel, TO_WORKER_TOKENS, batch, NULL);
}

/* A sandbox's worker has that sandbox's tokens. The shared listener's has all that are no
 * sandbox's.
 */
static void batch_tokens(struct worker *worker, const char *name, struct buf *batch)
{
    const struct worker_slot *slot = worker->slot;
    bool is_own = string_is(name, slot->holder);
    if (slot->spec && !is_own)
        return;

    const struct holder *holder = token_store_find(supervisor.tokens, name);
    bool is_served = is_own || (holder_is_minted(holder) && !holder_has_expired(holder));
    if (!holder && !is_own)
        holder_note_removal(name);
    if (buf_len(batch) == 0)
        wire_put_number(batch, ++worker->policy_sent);
    tokens_pack(name, is_served ? holder : NULL, batch);
    if (buf_len(batch) >= TOKEN_BATCH)
        send_batch(worker, batch);
}

static void send_all_tokens(struct worker *worker)
{
    struct buf batch = {0};
    batch_tokens(worker, worker->slot->holder, &batch);
    if (!worker->slot->spec)
        LIST_EACH (struct holder, holder, &supervisor.tokens->holders, node)
            if (holder_is_minted(holder))
                batch_tokens(worker, holder->name, &batch);
    send_batch(worker, &batch);
}

static void fill(void *owner)
{
    struct worker_slot *slot = owner;
    struct worker *worker = pool.spare ? pool.spare : start_worker();
    if (!worker) {
        timer_set(&slot->refill, RESTART_PAUSE);
        return;
    }
    pool.spare = NULL;
    pool.empty_slots--;
    timer_set(&pool.spare_timer, SPARE_DELAY);

    worker->slot = slot;
    slot->worker = worker;
    send_policy(worker);
    send_all_tokens(worker);
    slot->send_sockets(slot);
}

void slot_open(struct worker_slot *slot)
{
    timer_init(&slot->refill, fill, slot);
    pool.empty_slots++;
    fill(slot);
}

static void stop_worker(struct worker *worker, millis grace)
{
    worker->is_leaving = true;
    if (!worker->channel)
        return;

    struct buf body = {0};
    wire_put_number(&body, (uint64_t)grace);
    channel_send(worker->channel, TO_WORKER_DRAIN, &body, NULL);
    if (worker->slot && grace)
        slot_sync(worker->slot);
    timer_set(&worker->last_chance, grace + (grace ? EXIT_ALLOWANCE : SECONDS(2)));
}

void slot_close(struct worker_slot *slot, millis grace)
{
    if (slot->worker) {
        stop_worker(slot->worker, grace);
        return;
    }
    timer_stop(&slot->refill);
    pool.empty_slots--;
    if (slot->closed)
        slot->closed(slot);
    requests_release(slot);
}

void slot_send(struct worker_slot *slot, unsigned type, struct buf *body,
               const struct descriptors *sockets)
{
    if (slot->worker && slot->worker->channel)
        channel_send(slot->worker->channel, type, body, sockets);
}

void slot_update(struct worker_slot *slot)
{
    if (slot->worker && slot->worker->channel)
        send_policy(slot->worker);
}

void slot_sync(struct worker_slot *slot)
{
    AUTO_BUF body = {0};
    if (slot->worker)
        wire_put_number(&body, ++slot->worker->policy_sent);
    slot_send(slot, TO_WORKER_SYNC, &body, NULL);
}

bool slot_is_current(const struct worker_slot *slot)
{
    return slot->worker && slot->worker->policy_confirmed == slot->worker->policy_sent;
}

pid_t slot_pid(const struct worker_slot *slot)
{
    return slot->worker ? slot->worker->pid : 0;
}

void worker_pool_update(void)
{
    LIST_EACH (struct worker, worker, &pool.workers, node)
        if (worker->slot && worker->channel)
            send_policy(worker);
}

void worker_pool_sync(void)
{
    LIST_EACH (struct worker, worker, &pool.workers, node)
        if (worker->slot && worker->channel && worker->slot->worker == worker)
            slot_sync(worker->slot);
}

void worker_pool_update_keys(void)
{
    LIST_EACH (struct worker, worker, &pool.workers, node)
        if (worker->slot && worker->channel)
            send_keys(worker);
}

void worker_pool_update_tokens(strv holders)
{
    LIST_EACH (struct worker, worker, &pool.workers, node) {
        struct buf batch = {0};
        for (strv name = holders; worker->slot && worker->channel && *name; name++)
            batch_tokens(worker, *name, &batch);
        send_batch(worker, &batch);
    }
}

void worker_pool_change_authority(void)
{
    LIST_EACH (struct worker, worker, &pool.workers, node)
        if (worker->channel)
            leaf_signer_renew(worker);
    worker_pool_update();
}

bool worker_pool_has_confirmed(void)
{
    LIST_EACH (struct worker, worker, &pool.workers, node)
        if (worker->policy_confirmed != worker->policy_sent)
            return false;
    return true;
}

bool worker_pool_is_current(void)
{
    return worker_pool_has_confirmed() && pool.empty_slots == 0 && pool.knows_confinement;
}

/* Ticks are counted, not seconds, so a laptop that wakes from sleep kills nobody. */
void worker_pool_tick(void)
{
    LIST_EACH (struct worker, worker, &pool.workers, node) {
        daemon_log_resume(worker);
        if (!worker->channel || worker->is_leaving)
            continue;
        records_tick(worker);
        if (++worker->unanswered_pings > MOST_UNANSWERED_PINGS) {
            log_line("worker %ld is stuck, and is killed", (long)worker->pid);
            kill_worker(worker);
        }
        channel_send(worker->channel, TO_WORKER_PING, NULL, NULL);
    }
    keep_a_spare(NULL);
}

void worker_pool_describe(cJSON *status)
{
    cJSON *parts = must(cJSON_AddObjectToObject(status, "confinement"));
    for (size_t i = 0; i < COUNT(confinement_parts); i++)
        json_add_flag(parts, confinement_parts[i].name,
                      !(pool.unconfined & confinement_parts[i].part));
}

bool worker_pool_is_complete(void)
{
    return pool.empty_slots == 0;
}

bool worker_pool_has(pid_t pid)
{
    LIST_EACH (struct worker, worker, &pool.workers, node)
        if (worker->pid == pid)
            return true;
    return false;
}

void worker_pool_begin(void)
{
    timer_init(&pool.spare_timer, keep_a_spare, NULL);
    watch_init(&pool.child_ended, WATCH_SIGNAL, SIGCHLD, on_child_ended, NULL);
    watch_start(&pool.child_ended);
}

void worker_pool_stop(void)
{
    if (pool.spare)
        stop_worker(pool.spare, 0);
    pool.spare = NULL;
}

bool worker_pool_is_gone(void)
{
    return pool.workers.count == 0;
}

void worker_pool_end(void)
{
    timer_stop(&pool.spare_timer);
    watch_stop(&pool.child_ended);
}
