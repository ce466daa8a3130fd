#include "proxy/supervisor/sandboxes.h"

#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "proxy/ipc/messages.h"
#include "proxy/net/link_protocol.h"
#include "proxy/net/packets.h"
#include "proxy/net/sockets.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/jobs.h"
#include "proxy/supervisor/leaf_signer.h"
#include "proxy/supervisor/published_ports.h"
#include "proxy/supervisor/state_change.h"
#include "state/daemon_lock.h"
#include "state/sandbox_folder.h"
#include "state/sandbox_spec.h"
#include "tokens/store/lasting.h"

struct sandbox {
    struct node node;
    char *name;
    struct worker_slot slot;
    struct published published;

    /* Kept here too, so that its listener holder waits in the queue while a worker is replaced. The
     * supervisor never accepts on it. */
    int link;

    bool is_closing;
    struct list waiters; /* for its last records */
};

static struct list sandboxes;

static struct sandbox *find(const char *name)
{
    LIST_EACH (struct sandbox, sandbox, &sandboxes, node)
        if (!sandbox->is_closing && string_is(sandbox->name, name))
            return sandbox;
    return NULL;
}

struct worker_slot *sandboxes_slot(const char *name)
{
    struct sandbox *sandbox = find(name);
    return sandbox ? &sandbox->slot : NULL;
}

static void send_sockets(struct worker_slot *slot)
{
    struct sandbox *sandbox = OWNER(slot, struct sandbox, slot);
    slot_send(slot, TO_WORKER_LINK, NULL, &(struct descriptors){{sandbox->link}, 1});
    published_send(&sandbox->published, slot);
}

static void take_saved_refusals(const char *name, struct strvec *out)
{
    AUTO_STRING *path = sandbox_path(name, "denied");
    AUTO_BUF list = {0};
    struct error none;
    if (!file_read(path, MIB, &list, &none))
        return;
    for (struct bytes rest = buf_view(&list); rest.len;)
        strvec_add_once(out, bytes_cut(&rest, ','));
    unlink(path);
}

static void take_refusals(struct sandbox *sandbox, struct strvec *out)
{
    for (strv note = strvec_items(&sandbox->slot.refusals); *note; note++)
        strvec_add_once(out, bytes_of(*note));
    strvec_free(&sandbox->slot.refusals);
}

void sandboxes_take_refusals(const char *name, struct strvec *out)
{
    if (holder_name_is_valid(bytes_of(name)))
        take_saved_refusals(name, out);
    LIST_EACH (struct sandbox, sandbox, &sandboxes, node)
        if (string_is(sandbox->name, name))
            take_refusals(sandbox, out);
}

static void save_refusals(struct sandbox *sandbox)
{
    AUTO_STRING *path = sandbox_path(sandbox->name, "denied");
    AUTO_STRVEC notes = {0};
    AUTO_BUF list = {0};
    struct error error;
    if (sandbox->slot.refusals.count == 0 || daemon_lock_is_lost())
        return;
    sandboxes_take_refusals(sandbox->name, &notes);
    strv_join(strvec_items(&notes), ",", &list);
    if (!file_create(path, buf_view(&list), 0600, &error) && error.number != ENOENT)
        log_line("%s", error.text);
}

void sandboxes_save_refusals(void)
{
    LIST_EACH (struct sandbox, sandbox, &sandboxes, node)
        save_refusals(sandbox);
}

static void closed(struct worker_slot *slot)
{
    struct sandbox *sandbox = OWNER(slot, struct sandbox, slot);
    waiters_tell(&sandbox->waiters, NULL);
    if (supervisor.stopping)
        save_refusals(sandbox);
    sandbox_spec_release(&slot->spec);
    list_remove(&sandbox->node);
    loop_free_later(sandbox->name);
    loop_free_later(sandbox);
}

/* Takes the spec. */
static struct sandbox *serve(const char *name, struct sandbox_spec *spec, struct error *error)
{
    AUTO_STRING *path = sandbox_link_path(name, LINK_SOCKET_NAME);
    int link = socket_listen_unix(path, packet_socket_type, 0666);
    if (link < 0) {
        error_set_errno(error, "cannot listen on %s", path);
        sandbox_spec_release(&spec);
        return NULL;
    }

    struct sandbox *sandbox = NEW(struct sandbox);
    sandbox->name = string_copy(name);
    sandbox->link = link;
    sandbox->slot =
        (struct worker_slot){sandbox->name, spec, .send_sockets = send_sockets, .closed = closed};
    list_append(&sandboxes, &sandbox->node);
    slot_open(&sandbox->slot);
    return sandbox;
}

static bool publish(struct sandbox *sandbox, struct error *error)
{
    bool all_bound = published_update(&sandbox->published, sandbox->slot.spec, error);
    published_send(&sandbox->published, &sandbox->slot);
    return all_bound;
}

/* The link is closed on a thread: its queue may hold sockets of the sandbox's, which linger. */
static void stop_serving(struct sandbox *sandbox, millis grace)
{
    if (!sandbox || sandbox->is_closing)
        return;
    sandbox->is_closing = true;
    job_close(take_fd(&sandbox->link));
    published_close(&sandbox->published);
    slot_close(&sandbox->slot, grace);
}

struct sandbox_change {
    struct state_change change;
    struct sandbox_spec *spec;
    bool ends_it;
};

static struct sandbox_change *owner_of(struct state_change *change)
{
    return OWNER(change, struct sandbox_change, change);
}

static void start_change(const struct state_change_kind *kind, const char *name,
                         struct waiter *waiter)
{
    struct state_change *change = &NEW(struct sandbox_change)->change;
    change->kind = kind;
    change->name = string_copy(name);
    state_change_start(change, waiter);
}

static bool mint_tokens(struct state_change *change, struct error *error)
{
    const char *name = change->name;
    bool is_valid = holder_name_is_valid(bytes_of(name)) && !string_is(name, SHARED_HOLDER);
    const struct sandbox_spec *spec = owner_of(change)->spec =
        sandbox_spec_load(is_valid ? name : NULL);
    const struct holder *present = token_store_find(change->tokens, name);
    if (!spec->backend)
        return fail(error, "there is no sandbox named %s", name);
    if (holder_is_minted(present))
        return fail_usage(error,
                          "%s is the name of minted tokens; choose another, or run `hermes-egress "
                          "token revoke %s`",
                          name, name);

    struct holder *holder = present ? token_store_add_copy(&change->edits, present)
                                    : token_store_add(&change->edits, name, spec->backend);
    if (!present)
        lasting_tokens_restore(holder);
    holder_scope(holder, spec->is_limited ? strvec_items(&spec->only) : NULL, spec->tokens_expire);
    holder_reconcile(holder, change->snapshot->config, &change->keys);
    if (holder_equal(holder, present))
        token_store_clear(&change->edits);
    return leaf_signer_save_authority(name, spec, error);
}

static bool finish_opening(struct state_change *change, bool has_succeeded, struct error *error)
{
    struct sandbox_spec *spec = owner_of(change)->spec;
    if (!has_succeeded || supervisor.stopping) {
        sandbox_spec_release(&spec);
        return false;
    }

    struct sandbox *sandbox = find(change->name);
    if (!sandbox)
        return (sandbox = serve(change->name, spec, error)) && publish(sandbox, error);

    bool changed = !sandbox_spec_equal(spec, sandbox->slot.spec);
    sandbox_spec_release(&sandbox->slot.spec);
    sandbox->slot.spec = spec;
    if (changed || change->edits.holders.count)
        slot_update(&sandbox->slot);
    return publish(sandbox, error);
}

void sandboxes_open(const char *name, struct waiter *waiter)
{
    static const struct state_change_kind kind = {mint_tokens, .finish = finish_opening};
    start_change(&kind, name, waiter);
}

static bool withdraw_tokens(struct state_change *change, UNUSED struct error *error)
{
    const struct holder *holder = token_store_find(change->tokens, change->name);
    if (holder && holder->backend) {
        lasting_tokens_keep(holder);
        token_edits_remove(&change->edits, change->name);
    }
    return owner_of(change)->ends_it = true;
}

/* It may have been opened, or resumed, while this change waited. */
static bool finish_closing(struct state_change *change, bool has_succeeded, struct error *error)
{
    if (owner_of(change)->ends_it)
        stop_serving(find(change->name), 0);
    if (!has_succeeded && !supervisor.stopping)
        log_line("as %s ends: %s", change->name, error->text);
    return true;
}

void sandboxes_close(const char *name, struct waiter *last_records, struct waiter *withdrawal)
{
    static const struct state_change_kind kind = {withdraw_tokens, finish_closing,
                                                  .takes_away = true};
    struct sandbox *sandbox = find(name);
    if (sandbox)
        waiters_add(&sandbox->waiters, last_records);
    stop_serving(sandbox, 0);
    start_change(&kind, name, withdrawal);
}

static bool discard_if_abandoned(struct state_change *change, struct error *error)
{
    if (!change->has_lock || !sandbox_is_abandoned(change->name))
        return true;
    sandbox_folder_discard(change->name);
    return withdraw_tokens(change, error);
}

void sandboxes_clear_away(const char *name)
{
    static const struct state_change_kind kind = {discard_if_abandoned, finish_closing,
                                                  .takes_away = true};
    start_change(&kind, name, NULL);
}

static void resume(const char *name)
{
    struct error error;
    struct sandbox *sandbox = serve(name, sandbox_spec_load(name), &error);
    if (!sandbox || !publish(sandbox, &error))
        log_line("cannot serve all of %s: %s", name, error.text);
}

void sandboxes_resume(void)
{
    LIST_EACH (struct holder, holder, &supervisor.tokens->holders, node) {
        if (!holder->backend || find(holder->name))
            continue;
        if (sandbox_is_abandoned(holder->name))
            sandboxes_clear_away(holder->name);
        else
            resume(holder->name);
    }
}

void sandboxes_stop(millis grace)
{
    LIST_EACH (struct sandbox, sandbox, &sandboxes, node)
        stop_serving(sandbox, grace);
}

void sandboxes_offer(struct handover *handover)
{
    LIST_EACH (struct sandbox, sandbox, &sandboxes, node)
        published_offer(&sandbox->published, handover);
}

size_t sandboxes_count(void)
{
    return sandboxes.count;
}

void sandboxes_describe(cJSON *status)
{
    cJSON *array = must(cJSON_AddArrayToObject(status, "sandboxes"));
    LIST_EACH (struct sandbox, sandbox, &sandboxes, node) {
        if (sandbox->is_closing)
            continue;
        cJSON *entry = json_append_object(array);
        json_add_text(entry, "name", sandbox->name);
        json_add_text(entry, "backend", sandbox->slot.spec->backend);
        json_add_number(entry, "worker", slot_pid(&sandbox->slot));
        json_add_flag(entry, "linked", sandbox->slot.linked);
    }
}
