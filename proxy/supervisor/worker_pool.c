#include "proxy/supervisor/worker_pool.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/platform.h"
#include "base/process.h"
#include "proxy/confine/confinement.h"
#include "proxy/ipc/messages.h"
#include "proxy/net/channel.h"
#include "proxy/supervisor/context.h"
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
    size_t vacancies;
    bool knows_confinement;
    unsigned unconfined; /* the parts that any worker has lacked */
    struct timer spare_timer;
    struct watch child_ended;
} crew;

static void kill_worker(void *owner)
{
    const struct worker *worker = owner;
    if (worker->pid)
        kill(worker->pid, SIGKILL);
}

static void release(struct post *post)
{
    words_free(&post->refusals);
    resolver_release(&post->asker);
}

static void vacate(struct post *post, const struct worker *worker)
{
    post->worker = NULL;
    post->linked = false;
    if (worker->is_leaving) {
        release(post);
        return;
    }
    crew.vacancies++;
    timer_set(&post->vacancy, clock_steady() - worker->started < SECONDS(1) ? RESTART_PAUSE : 0);
}

/* A worker is gone once it is reaped and all that it sent has been read. */
static void bury_if_gone(struct worker *worker)
{
    if (worker->pid || worker->channel)
        return;
    list_remove(&worker->node);
    timer_stop(&worker->last_chance);
    loop_free_later(worker);

    struct post *post = worker->post;
    if (post && worker->is_leaving && post->vacated)
        post->vacated(post);
    if (post)
        vacate(post, worker);
    supervisor_note_progress();
}

static void on_broken(void *owner)
{
    struct worker *worker = owner;
    channel_close(worker->channel);
    worker->channel = NULL;
    requests_end(worker);
    if (crew.spare == worker)
        crew.spare = NULL;

    /* It is on its way out; a sanitizer may still have a report to write. */
    timer_set(&worker->last_chance, worker->is_leaving ? SECONDS(5) : EXIT_ALLOWANCE);
    bury_if_gone(worker);
}

static void note_confinement(unsigned parts)
{
    unsigned missing = CONFINED_FULLY & ~parts & ~crew.unconfined;
    for (size_t i = 0; i < COUNT(confinement_parts); i++)
        if (missing & confinement_parts[i].part)
            log_line("workers run without %s: %s", confinement_parts[i].name,
                     confinement_parts[i].needs);
    crew.unconfined |= missing;
    crew.knows_confinement = true;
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
    LIST_EACH (struct worker, worker, &crew.workers, node) {
        int status;
        if (!worker->pid || waitpid(worker->pid, &status, WNOHANG) != worker->pid)
            continue;
        if (!worker->is_leaving || status != 0)
            log_line("worker %ld (%s) ended unexpectedly, with status %d", (long)worker->pid,
                     worker->post ? worker->post->holder : "spare", process_exit_code(status));
        worker->pid = 0;
        bury_if_gone(worker);
    }
}

static void send_leaf_key(struct worker *worker)
{
    AUTO_BUF key = GUARDED_BUF;
    struct buf body = GUARDED_BUF;
    authority_export_leaf_key(supervisor.authority, &key);
    wire_put_bytes(&body, buf_view(&key));
    channel_send(worker->channel, TO_WORKER_HELLO, &body, NULL);
}

static struct worker *start_worker(void)
{
    static const struct channel_events events = {on_message, on_broken};
    struct error error;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0) {
        log_line("cannot start a worker: %m");
        return NULL;
    }

    AUTO_FD ours = pair[0];
    AUTO_FD theirs = pair[1];
    AUTO_WORDS environment = {0};
    confinement_environment(&environment);
    pid_t pid;
    struct child child = {NAMES("hermes-egress", WORKER_COMMAND),
                          platform_own_image(),
                          words_list(&environment),
                          .in = CHILD_NULL,
                          .out = CHILD_NULL,
                          .extra = CHILD_FD(theirs),
                          .own_group = true};
    if (!process_start(&child, &pid, &error)) {
        log_line("cannot start a worker: %s", error.text);
        return NULL;
    }

    struct worker *worker = NEW(struct worker);
    *worker = (struct worker){.pid = pid, .started = clock_steady()};
    worker->channel = channel_open(take_fd(&ours), LARGEST_FROM_WORKER, false, &events, worker);
    requests_begin(worker);
    timer_init(&worker->last_chance, kill_worker, worker);
    list_append(&crew.workers, &worker->node);

    send_leaf_key(worker);
    return worker;
}

static void keep_a_spare(UNUSED void *owner)
{
    if (!crew.spare && !supervisor.stopping)
        crew.spare = start_worker();
}

static void pack_keys(const struct worker *worker, struct buf *out)
{
    keys_pack(supervisor.snapshot->config, &supervisor.snapshot->keyring,
              token_store_find(supervisor.tokens, worker->post->holder), out);
}

static void send_policy(struct worker *worker)
{
    const struct snapshot *snapshot = supervisor.snapshot;
    struct buf body = GUARDED_BUF;
    wire_put_number(&body, ++worker->policy_sent);
    wire_put_bytes(&body, buf_view(&snapshot->roots.index));
    addresses_pack(&supervisor.listeners, &body);
    rules_pack(snapshot->config, worker->post->record, &body);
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
    const struct post *post = worker->post;
    bool is_own = string_is(name, post->holder);
    if (post->record && !is_own)
        return;

    const struct holder *holder = token_store_find(supervisor.tokens, name);
    bool is_served = is_own || (holder_is_minted(holder) && !holder_has_expired(holder));
    if (buf_len(batch) == 0)
        wire_put_number(batch, ++worker->policy_sent);
    tokens_pack(name, is_served ? holder : NULL, batch);
    if (buf_len(batch) >= TOKEN_BATCH)
        send_batch(worker, batch);
}

static void send_all_tokens(struct worker *worker)
{
    struct buf batch = {0};
    batch_tokens(worker, worker->post->holder, &batch);
    if (!worker->post->record)
        LIST_EACH (struct holder, holder, &supervisor.tokens->holders, node)
            if (holder_is_minted(holder))
                batch_tokens(worker, holder->name, &batch);
    send_batch(worker, &batch);
}

static void fill(void *owner)
{
    struct post *post = owner;
    struct worker *worker = crew.spare ? crew.spare : start_worker();
    if (!worker) {
        timer_set(&post->vacancy, RESTART_PAUSE);
        return;
    }
    crew.spare = NULL;
    crew.vacancies--;
    timer_set(&crew.spare_timer, SPARE_DELAY);

    worker->post = post;
    post->worker = worker;
    send_policy(worker);
    send_all_tokens(worker);
    post->equip(post);
}

void post_open(struct post *post)
{
    timer_init(&post->vacancy, fill, post);
    crew.vacancies++;
    fill(post);
}

static void dismiss(struct worker *worker, millis grace)
{
    worker->is_leaving = true;
    if (!worker->channel)
        return;

    struct buf body = {0};
    wire_put_number(&body, (uint64_t)grace);
    channel_send(worker->channel, TO_WORKER_DRAIN, &body, NULL);
    if (worker->post && grace)
        post_sync(worker->post);
    timer_set(&worker->last_chance, grace + (grace ? EXIT_ALLOWANCE : SECONDS(2)));
}

void post_close(struct post *post, millis grace)
{
    if (post->worker) {
        dismiss(post->worker, grace);
        return;
    }
    timer_stop(&post->vacancy);
    crew.vacancies--;
    if (post->vacated)
        post->vacated(post);
    release(post);
}

void post_send(struct post *post, unsigned type, struct buf *body,
               const struct descriptors *sockets)
{
    if (post->worker && post->worker->channel)
        channel_send(post->worker->channel, type, body, sockets);
}

void post_update(struct post *post)
{
    if (post->worker && post->worker->channel)
        send_policy(post->worker);
}

void post_sync(struct post *post)
{
    AUTO_BUF body = {0};
    if (post->worker)
        wire_put_number(&body, ++post->worker->policy_sent);
    post_send(post, TO_WORKER_SYNC, &body, NULL);
}

bool post_is_current(const struct post *post)
{
    return post->worker && post->worker->policy_confirmed == post->worker->policy_sent;
}

pid_t post_pid(const struct post *post)
{
    return post->worker ? post->worker->pid : 0;
}

void crew_update(void)
{
    LIST_EACH (struct worker, worker, &crew.workers, node)
        if (worker->post && worker->channel)
            send_policy(worker);
}

void crew_update_keys(void)
{
    LIST_EACH (struct worker, worker, &crew.workers, node)
        if (worker->post && worker->channel)
            send_keys(worker);
}

void crew_update_tokens(names holders)
{
    LIST_EACH (struct worker, worker, &crew.workers, node) {
        struct buf batch = {0};
        for (names name = holders; worker->post && worker->channel && *name; name++)
            batch_tokens(worker, *name, &batch);
        send_batch(worker, &batch);
    }
}

void crew_change_authority(void)
{
    LIST_EACH (struct worker, worker, &crew.workers, node)
        if (worker->channel)
            send_leaf_key(worker);
    crew_update();
}

bool crew_has_confirmed(void)
{
    LIST_EACH (struct worker, worker, &crew.workers, node)
        if (worker->policy_confirmed != worker->policy_sent)
            return false;
    return true;
}

bool crew_is_current(void)
{
    return crew_has_confirmed() && crew.vacancies == 0 && crew.knows_confinement;
}

/* Ticks are counted, not seconds, so a laptop that wakes from sleep kills nobody. */
void crew_tick(void)
{
    LIST_EACH (struct worker, worker, &crew.workers, node) {
        if (!worker->channel || worker->is_leaving)
            continue;
        if (++worker->unanswered_pings > MOST_UNANSWERED_PINGS) {
            log_line("worker %ld is stuck, and is killed", (long)worker->pid);
            kill_worker(worker);
        }
        channel_send(worker->channel, TO_WORKER_PING, NULL, NULL);
    }
    keep_a_spare(NULL);
}

void crew_describe(cJSON *status)
{
    cJSON *parts = must(cJSON_AddObjectToObject(status, "confinement"));
    for (size_t i = 0; i < COUNT(confinement_parts); i++)
        json_add_flag(parts, confinement_parts[i].name,
                      !(crew.unconfined & confinement_parts[i].part));
}

bool crew_is_complete(void)
{
    return crew.vacancies == 0;
}

bool crew_has(pid_t pid)
{
    LIST_EACH (struct worker, worker, &crew.workers, node)
        if (worker->pid == pid)
            return true;
    return false;
}

void crew_begin(void)
{
    timer_init(&crew.spare_timer, keep_a_spare, NULL);
    watch_init(&crew.child_ended, WATCH_SIGNAL, SIGCHLD, on_child_ended, NULL);
    watch_start(&crew.child_ended);
}

void crew_stop(void)
{
    if (crew.spare)
        dismiss(crew.spare, 0);
    crew.spare = NULL;
}

bool crew_is_gone(void)
{
    return crew.workers.count == 0;
}

void crew_end(void)
{
    timer_stop(&crew.spare_timer);
    watch_stop(&crew.child_ended);
}
