/* The supervisor's end of the control socket. */
#include "proxy/supervisor/control_server.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/json.h"
#include "base/platform.h"
#include "proxy/ipc/control.h"
#include "proxy/net/channel.h"
#include "proxy/net/listener.h"
#include "proxy/net/sockets.h"
#include "proxy/supervisor/charges.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/metrics_listener.h"
#include "proxy/supervisor/minting.h"
#include "proxy/supervisor/questions.h"
#include "proxy/supervisor/reload.h"
#include "proxy/supervisor/sandboxes.h"
#include "proxy/supervisor/shared_listener.h"
#include "proxy/supervisor/state_change.h"
#include "proxy/supervisor/status.h"
#include "proxy/supervisor/tokenizer.h"
#include "state/daemon_lock.h"
#include "state/folder.h"

enum outcome { FAILED, DONE, PENDING };

struct caller {
    struct node node;
    struct channel *channel;
    struct buf reply;
    struct descriptors sockets; /* borrowed, to go with the reply */
    struct error error;
    bool has_asked_to_stop;

    /* While it waits: for what, and of which sandbox. Says when it is over. */
    enum outcome (*poll)(struct caller *caller);
    char *sandbox;
    millis deadline;
    struct waiter change;  /* for a reload, or a change to the state */
    struct waiter closing; /* for a sandbox's last records */
    struct strvec refusals;
    millis created;
    money spent;
};

static struct {
    struct listener socket;
    struct list callers;
    void (*stop)(void);
} control;

static void hang_up(void *owner)
{
    struct caller *caller = owner;
    list_remove(&caller->change.node);
    list_remove(&caller->closing.node);
    strvec_free(&caller->refusals);
    list_remove(&caller->node);
    channel_close(caller->channel);
    buf_free(&caller->reply);
    release_string(&caller->sandbox);
    loop_free_later(caller);
}

static void conclude(struct caller *caller, enum outcome outcome)
{
    if (outcome == PENDING)
        return;
    caller->poll = NULL;
    if (outcome == FAILED) {
        buf_free(&caller->reply);
        buf_add_text(&caller->reply, caller->error.text);
    }
    channel_send(caller->channel,
                 outcome == DONE          ? CONTROL_DONE
                 : caller->error.is_usage ? CONTROL_MISUSED
                                          : CONTROL_FAILED,
                 &caller->reply, &caller->sockets);
    caller->sockets.count = 0;
}

static enum outcome wait_for(struct caller *caller, enum outcome (*poll)(struct caller *))
{
    caller->poll = poll;
    caller->deadline = clock_steady() + SECONDS(20);
    return poll(caller);
}

/* A command that returns has taken effect. */
static enum outcome poll_workers(UNUSED struct caller *caller)
{
    return worker_pool_is_current() ? DONE : PENDING;
}

/* These wait for one sandbox's worker alone, so that one which hangs delays no other. */
static enum outcome poll_sandbox(struct caller *caller)
{
    const struct worker_slot *slot = sandboxes_slot(caller->sandbox);
    return !slot || slot_is_current(slot) ? DONE : PENDING;
}

static enum outcome poll_denied(struct caller *caller)
{
    struct worker_slot *slot = sandboxes_slot(caller->sandbox);
    if (slot && !slot_is_current(slot))
        return PENDING;
    sandboxes_take_refusals(caller->sandbox, &caller->refusals);
    wire_put_strv(&caller->reply, strvec_items(&caller->refusals));
    return DONE;
}

static enum outcome poll_closed(struct caller *caller)
{
    if (caller->change.node.list || caller->closing.node.list)
        return PENDING;
    wire_put_strv(&caller->reply, strvec_items(&caller->refusals));
    return DONE;
}

/* After the answer a successor may take over: nothing more is written, and no worker listens. */
static enum outcome poll_stopped(struct caller *caller)
{
    if (!(state_changes_are_over() && worker_pool_has_confirmed()) &&
        clock_steady() < caller->deadline)
        return PENDING;
    sandboxes_save_refusals();
    return DONE;
}

static enum outcome poll_link(struct caller *caller)
{
    const struct worker_slot *slot = sandboxes_slot(caller->sandbox);
    if (slot && (slot->linked || clock_steady() < caller->deadline))
        return slot->linked ? DONE : PENDING;
    error_set(&caller->error, false,
              "the link of %s does not come up; stop that sandbox and try "
              "again, or see `hermes-egress doctor`",
              caller->sandbox);
    return FAILED;
}

static const char *read_sandbox(struct caller *caller, struct wire *in)
{
    release_string(&caller->sandbox);
    return caller->sandbox = bytes_copy(wire_bytes(in));
}

static enum outcome on_stop(struct caller *caller, UNUSED struct wire *in)
{
    caller->has_asked_to_stop = true;
    control.stop();
    caller->poll = poll_stopped;
    caller->deadline = clock_steady() + 500;
    return poll_stopped(caller);
}

static enum outcome on_status(struct caller *caller, struct wire *in)
{
    AUTO_JSON *status = status_of_daemon(wire_flag(in));
    json_print(status, &caller->reply);
    return supervisor.is_serving ? DONE : wait_for(caller, poll_workers);
}

static enum outcome on_hand_over(struct caller *caller, struct wire *in)
{
    struct handover handover = {(size_t)wire_number(in, SIZE_MAX), .reply = &caller->reply};
    if (!state_changes_are_saved()) {
        error_set(&caller->error, false,
                  "some revoked tokens could not be saved yet, and a restart would bring them "
                  "back; see %s",
                  state_path(STATE_DAEMON_LOG));
        return FAILED;
    }
    shared_offer(&handover);
    metrics_listener_offer(&handover);
    sandboxes_offer(&handover);
    caller->sockets = handover.sockets;
    return DONE;
}

static void after_change(struct caller *caller, const struct error *error,
                         enum outcome (*poll)(struct caller *))
{
    if (error)
        caller->error = *error;
    conclude(caller, error ? FAILED : wait_for(caller, poll));
}

/* A failed revocation is in force too, and says so. */
static enum outcome poll_failed(UNUSED struct caller *caller)
{
    return worker_pool_is_current() ? FAILED : PENDING;
}

/* During a restart, the old daemon may still carry streams of those tokens. */
static enum outcome poll_revoked(struct caller *caller)
{
    return daemon_lock_holder() ? PENDING : poll_workers(caller);
}

static void on_revoked(struct waiter *waiter, const struct error *error)
{
    struct caller *caller = OWNER(waiter, struct caller, change);
    if (error)
        caller->error = *error;
    conclude(caller, wait_for(caller, error ? poll_failed : poll_revoked));
}

static void on_changed(struct waiter *waiter, const struct error *error)
{
    after_change(OWNER(waiter, struct caller, change), error, poll_workers);
}

static void on_reloaded(struct waiter *waiter, const struct error *error)
{
    struct caller *caller = OWNER(waiter, struct caller, change);
    AUTO_STRVEC warnings = {0};
    snapshot_warnings(supervisor.snapshot, &warnings);
    wire_put_strv(&caller->reply, strvec_items(&warnings));
    after_change(caller, error, poll_workers);
}

static void on_opened(struct waiter *waiter, const struct error *error)
{
    after_change(OWNER(waiter, struct caller, change), error, poll_sandbox);
}

static void on_progress(UNUSED struct waiter *waiter, UNUSED const struct error *error)
{
    supervisor_note_progress();
}

static struct waiter *then(struct caller *caller,
                           void (*done)(struct waiter *, const struct error *))
{
    caller->change.done = done;
    return &caller->change;
}

static enum outcome on_reload(struct caller *caller, struct wire *in)
{
    reload_request(wire_flag(in) ? RELOAD_EDIT : RELOAD_ALL, then(caller, on_reloaded));
    return PENDING;
}

static enum outcome on_reload_ca(struct caller *caller, UNUSED struct wire *in)
{
    reload_authority(then(caller, on_changed));
    return PENDING;
}

static enum outcome on_reload_tokens(struct caller *caller, UNUSED struct wire *in)
{
    state_change_reload_tokens(then(caller, on_changed));
    return PENDING;
}

static enum outcome on_mint(struct caller *caller, struct wire *in)
{
    return minting_start_mint(wire_bytes(in), then(caller, on_changed), &caller->error) ? PENDING
                                                                                        : FAILED;
}

static enum outcome on_revoke(struct caller *caller, struct wire *in)
{
    minting_start_revoke(wire_bytes(in), then(caller, on_revoked));
    return PENDING;
}

static enum outcome on_open_sandbox(struct caller *caller, struct wire *in)
{
    sandboxes_open(read_sandbox(caller, in), then(caller, on_opened));
    return PENDING;
}

static enum outcome on_await_link(struct caller *caller, struct wire *in)
{
    read_sandbox(caller, in);
    return wait_for(caller, poll_link);
}

static enum outcome on_take_denied(struct caller *caller, struct wire *in)
{
    struct worker_slot *slot = sandboxes_slot(read_sandbox(caller, in));
    if (slot)
        slot_sync(slot);
    return wait_for(caller, poll_denied);
}

static void on_last_records(struct waiter *waiter, UNUSED const struct error *error)
{
    struct caller *caller = OWNER(waiter, struct caller, closing);
    sandboxes_take_refusals(caller->sandbox, &caller->refusals);
    supervisor_note_progress();
}

static enum outcome on_close_sandbox(struct caller *caller, struct wire *in)
{
    caller->closing.done = on_last_records;
    sandboxes_close(read_sandbox(caller, in), &caller->closing, then(caller, on_progress));
    return wait_for(caller, poll_closed);
}

static void on_spent_read(struct waiter *waiter, const struct error *error)
{
    struct caller *caller = OWNER(waiter, struct caller, change);
    if (error)
        caller->error = *error;
    wire_put_number(&caller->reply, (uint64_t)caller->spent);
    conclude(caller, error ? FAILED : DONE);
}

static enum outcome poll_synced(struct caller *caller)
{
    if (!*caller->sandbox && !worker_pool_has_confirmed())
        return PENDING;
    caller->poll = NULL;
    charges_read_spent(caller->sandbox, caller->created, &caller->spent,
                       then(caller, on_spent_read));
    return PENDING;
}

static enum outcome on_spent(struct caller *caller, struct wire *in)
{
    if (!*read_sandbox(caller, in))
        worker_pool_sync();
    caller->created = (millis)wire_number(in, INT64_MAX);
    return wait_for(caller, poll_synced);
}

static enum outcome on_tokenize(struct caller *caller, struct wire *in)
{
    return tokenize_serve(in, &caller->reply, &caller->error) ? DONE : FAILED;
}

static enum outcome on_watch(struct caller *caller, UNUSED struct wire *in)
{
    questions_watch(&caller->reply);
    return DONE;
}

static enum outcome on_take_question(struct caller *caller, struct wire *in)
{
    return questions_take(in, &caller->reply, &caller->error) ? DONE : FAILED;
}

static enum outcome on_answer(struct caller *caller, struct wire *in)
{
    return questions_answer(in, &caller->error) ? DONE : FAILED;
}

static enum outcome handle(struct caller *caller, struct message *message)
{
    static enum outcome (*const handlers[])(struct caller *, struct wire *) = {
        [CONTROL_STOP] = on_stop,
        [CONTROL_STATUS] = on_status,
        [CONTROL_RELOAD] = on_reload,
        [CONTROL_RELOAD_TOKENS] = on_reload_tokens,
        [CONTROL_OPEN_SANDBOX] = on_open_sandbox,
        [CONTROL_CLOSE_SANDBOX] = on_close_sandbox,
        [CONTROL_TOKENIZE] = on_tokenize,
        [CONTROL_AWAIT_LINK] = on_await_link,
        [CONTROL_TAKE_DENIED] = on_take_denied,
        [CONTROL_RELOAD_CA] = on_reload_ca,
        [CONTROL_HAND_OVER] = on_hand_over,
        [CONTROL_MINT] = on_mint,
        [CONTROL_REVOKE] = on_revoke,
        [CONTROL_SPENT] = on_spent,
        [CONTROL_WATCH] = on_watch,
        [CONTROL_TAKE_QUESTION] = on_take_question,
        [CONTROL_ANSWER] = on_answer,
    };
    if (message->type < COUNT(handlers))
        return handlers[message->type](caller, &message->body);
    error_set(&caller->error, false,
              "the running daemon is an older release, " VERSION "; run `hermes-egress restart`");
    return FAILED;
}

static void on_request(void *caller, struct message *message)
{
    conclude(caller, handle(caller, message));
}

/* A subverted worker could connect a socket that its sandbox has handed it, and then exit so as not
 * to be recognised. A command waits for its answer. */
static bool may_be_worker(pid_t peer)
{
    return peer && (worker_pool_has(peer) || (kill(peer, 0) != 0 && errno == ESRCH));
}

static void on_caller(UNUSED struct listener *listener, int fd)
{
    static const struct channel_events events = {on_request, hang_up};
    pid_t peer;
    if (!platform_peer_is_trusted(fd, &peer) || may_be_worker(peer)) {
        close(fd);
        return;
    }
    struct caller *caller = NEW(struct caller);
    caller->channel = channel_open(fd, LARGEST_CONTROL_MESSAGE, false, &events, caller);
    list_append(&control.callers, &caller->node);
}

bool control_open(void (*stop)(void), struct error *error)
{
    static const struct listener_events events = {.accepted = on_caller};
    const char *path = state_path(STATE_CONTROL_SOCKET);
    int fd = socket_listen_unix(path, SOCK_STREAM, 0600);
    if (fd < 0)
        return fail_errno(error, "cannot listen on %s", path);
    control.stop = stop;
    listener_open(&control.socket, fd, &events);
    return true;
}

void control_note_progress(void)
{
    LIST_EACH (struct caller, caller, &control.callers, node)
        if (caller->poll)
            conclude(caller, caller->poll(caller));
}

/* In a state folder that has been made anew, the socket is another daemon's. */
static void stop_listening(void)
{
    if (control.socket.events && !daemon_lock_is_lost())
        unlink(state_path(STATE_CONTROL_SOCKET));
    listener_close(&control.socket);
}

void control_stop(void)
{
    stop_listening();
    LIST_EACH (struct caller, caller, &control.callers, node)
        if (!caller->has_asked_to_stop)
            hang_up(caller);
}

void control_close(void)
{
    stop_listening();
    LIST_EACH (struct caller, caller, &control.callers, node)
        hang_up(caller);
}
