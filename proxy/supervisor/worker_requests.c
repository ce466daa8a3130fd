#include "proxy/supervisor/worker_requests.h"

#include "proxy/ipc/messages.h"
#include "proxy/supervisor/broker.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/leaf_signer.h"
#include "proxy/supervisor/permits.h"
#include "proxy/supervisor/questions.h"
#include "proxy/supervisor/worker_records.h"

/* It asks, and does not read the answers. */
#define MOST_UNREAD_MESSAGES (64 * KIB)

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
        [FROM_WORKER_WANT_LEAF] = leaf_signer_serve,
        [FROM_WORKER_WANT_CONNECTION] = broker_serve,
        [FROM_WORKER_CANCEL_CONNECTION] = broker_cancel,
        [FROM_WORKER_AUDIT] = records_serve,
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
    leaf_signer_begin(worker);
    records_begin(worker);
}

void requests_end(struct worker *worker)
{
    leaf_signer_end(worker);
    permits_forget(worker);
    questions_forget(worker);
    broker_forget(worker);
    records_end(worker);
}

void requests_release(struct worker_slot *slot)
{
    strvec_free(&slot->refusals);
    strvec_free(&slot->asking.refused);
    strvec_free(&slot->asking.noticed);
    resolver_free(&slot->resolver);
    broker_release(slot);
}
