#include "proxy/supervisor/worker_requests.h"

#include "base/log.h"
#include "proxy/ipc/messages.h"
#include "proxy/ipc/refusal_list.h"
#include "proxy/policy/audit.h"
#include "proxy/supervisor/audit_writer.h"
#include "proxy/supervisor/charges.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/metrics.h"
#include "proxy/supervisor/permits.h"
#include "proxy/supervisor/questions.h"

/* It asks, and does not read the answers. */
#define MOST_UNREAD_MESSAGES (64 * KIB)

enum { LEAF_BURST = 200, LEAF_INTERVAL = 10 };

static void send_leaf(void *owner)
{
    struct worker *worker = owner;
    AUTO_BUF leaf = {0};
    struct buf body = {0};
    if (!authority_issue(supervisor.authority, &worker->wanted_leaf, &leaf))
        log_line("cannot sign a certificate for %s", worker->wanted_leaf.name);
    wire_put_text(&body, worker->wanted_leaf.name);
    wire_put_bytes(&body, buf_view(&leaf));
    channel_send(worker->channel, TO_WORKER_LEAF, &body, NULL);
}

static bool read_name(struct wire *in, struct host *host)
{
    struct bytes name = wire_bytes(in);
    return wire_done(in) && host_parse_name(name, host) && bytes_is(name, host->name);
}

static bool on_want_leaf(struct worker *worker, struct wire *in)
{
    if (timer_is_set(&worker->leaf_timer) || !read_name(in, &worker->wanted_leaf))
        return false;

    millis now = clock_steady();
    worker->leaf_debt = (worker->leaf_debt > now ? worker->leaf_debt : now) + LEAF_INTERVAL;
    millis wait = worker->leaf_debt - now - (millis)LEAF_BURST * LEAF_INTERVAL;
    if (wait > 0)
        timer_set(&worker->leaf_timer, wait);
    else
        send_leaf(worker);
    return true;
}

static void on_resolved(struct resolver_client *client, const char *name,
                        const struct lookup *lookup)
{
    struct buf body = {0};
    wire_put_text(&body, name);
    lookup_pack(lookup, &body);
    channel_send(OWNER(client, struct worker_slot, client)->worker->channel, TO_WORKER_ADDRESSES,
                 &body, NULL);
}

static bool on_want_addresses(struct worker *worker, struct wire *in)
{
    struct resolver_client *client = &worker->slot->client;
    struct host host;
    if (client->questions.count == MOST_OPEN_LOOKUPS || !read_name(in, &host))
        return false;
    client->answered = on_resolved;
    resolver_ask(client, host.name);
    return true;
}

static bool is_to_be_reported(const struct sandbox_spec *spec, const struct audit_record *record)
{
    if (record->code != REFUSAL_HOST_NOT_ALLOWED)
        return true;
    AUTO_STRING *url = string_format("%.*s%.*s", BYTES_ARG(record->host), BYTES_ARG(record->path));
    return !strv_has(strvec_items(&spec->unreported), bytes_of(url));
}

static bool on_audit(struct worker *worker, struct wire *in)
{
    AUTO_BUF lines = {0};
    while (wire_more(in)) {
        struct audit_record record;
        audit_unpack(in, &record);
        if (in->broken)
            return false;
        AUTO_STRING *minted_holder =
            record.minted_holder.len ? holder_for(worker->slot, record.minted_holder) : NULL;
        const char *sandbox = minted_holder ? minted_holder : worker->slot->holder;
        audit_format(&record, sandbox, &lines);
        if (supervisor.snapshot->config->metrics)
            metrics_count(&record, sandbox);
        if (worker->slot->spec && is_to_be_reported(worker->slot->spec, &record))
            refusal_list_add(&worker->slot->refusals, &record);
    }
    audit_log_write(buf_view(&lines), &supervisor.snapshot->config->limits);
    return true;
}

static bool on_confirm(struct worker *worker, struct wire *in)
{
    worker->policy_confirmed = wire_number(in, worker->policy_sent);
    supervisor_note_progress();
    return wire_done(in);
}

static bool on_linked(struct worker *worker, struct wire *in)
{
    worker->slot->linked = wire_flag(in);
    supervisor_note_progress();
    return wire_done(in);
}

static bool on_pong(struct worker *worker, struct wire *in)
{
    worker->unanswered_pings = 0;
    return wire_done(in);
}

bool requests_serve(struct worker *worker, struct message *message)
{
    static bool (*const handlers[])(struct worker *, struct wire *) = {
        [FROM_WORKER_CONFIRM] = on_confirm,
        [FROM_WORKER_WANT_LEAF] = on_want_leaf,
        [FROM_WORKER_WANT_ADDRESSES] = on_want_addresses,
        [FROM_WORKER_AUDIT] = on_audit,
        [FROM_WORKER_LINKED] = on_linked,
        [FROM_WORKER_PONG] = on_pong,
        [FROM_WORKER_WANT_PERMIT] = permits_serve,
        [FROM_WORKER_CHARGES] = permits_charge,
        [FROM_WORKER_WANT_APPROVAL] = questions_serve,
        [FROM_WORKER_END_APPROVAL] = questions_withdraw,
    };
    bool may_speak = worker->slot || message->type == FROM_WORKER_PONG;
    return may_speak && message->type < COUNT(handlers) && handlers[message->type] &&
           channel_queued(worker->channel) < MOST_UNREAD_MESSAGES &&
           handlers[message->type](worker, &message->body);
}

void requests_begin(struct worker *worker)
{
    timer_init(&worker->leaf_timer, send_leaf, worker);
}

void requests_end(struct worker *worker)
{
    timer_stop(&worker->leaf_timer);
    permits_forget(worker);
    questions_forget(worker);
    if (worker->slot)
        resolver_forget(&worker->slot->client);
}
