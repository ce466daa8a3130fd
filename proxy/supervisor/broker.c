#include "proxy/supervisor/broker.h"

#include <stdlib.h>

#include "base/platform.h"
#include "proxy/ipc/messages.h"
#include "proxy/net/sockets.h"
#include "proxy/policy/decide.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/dialer.h"
#include "proxy/supervisor/worker_records.h"

#define APPROVAL_TIME SECONDS(30)

enum {
    CONNECTIONS_PER_APPROVAL = 2, /* a request may have to connect again */
    ASSURED_CONNECTIONS = 8,      /* under way for each worker, however busy the others are */
    DESCRIPTORS_PER_CONNECTION = 4,
};

/* The user's "once". */
struct approval {
    struct node node;
    struct host host;
    millis expires;
    unsigned uses;
};

struct connection {
    struct node node;
    struct worker *worker;
    uint64_t id;
    struct host host;
    millis asked;
    struct dialer *dialer;
};

static size_t under_way;

void broker_drop_policy(struct worker_slot *slot)
{
    policy_drop(slot->policy);
    slot->policy = NULL;
}

/* From the very message that a worker gets, so that the two cannot differ. */
static struct policy *policy_of(struct worker_slot *slot)
{
    if (slot->policy)
        return slot->policy;
    AUTO_BUF rules = {0};
    rules_pack(supervisor.snapshot->config, slot->spec, &rules);
    struct policy *policy = must(rules_unpack(&(struct wire){buf_view(&rules), false}));
    const struct holder *holder = token_store_find(supervisor.tokens, slot->holder);
    for (size_t i = 0; i < policy->config->credentials.count; i++)
        policy->grants[i].is_withheld =
            !holder || !holder_may_use(holder, policy->config, policy->grants[i].credential);
    return slot->policy = policy;
}

static void drop_approval(struct approval *approval)
{
    list_remove(&approval->node);
    free(approval);
}

void broker_release(struct worker_slot *slot)
{
    LIST_EACH (struct approval, approval, &slot->asking.approvals, node)
        drop_approval(approval);
    broker_drop_policy(slot);
}

static void drop_spent_approvals(struct worker_slot *slot)
{
    LIST_EACH (struct approval, approval, &slot->asking.approvals, node)
        if (approval->uses == CONNECTIONS_PER_APPROVAL || clock_steady() >= approval->expires)
            drop_approval(approval);
}

void broker_approve(struct worker_slot *slot, const struct host *host)
{
    struct approval *approval = NEW(struct approval);
    *approval = (struct approval){.host = *host, clock_steady() + APPROVAL_TIME};
    drop_spent_approvals(slot);
    list_append(&slot->asking.approvals, &approval->node);
}

static bool use_approval(struct worker_slot *slot, const struct host *host)
{
    drop_spent_approvals(slot);
    LIST_EACH (struct approval, approval, &slot->asking.approvals, node)
        if (approval->host.port == host->port && string_is(approval->host.name, host->name))
            return ++approval->uses;
    return false;
}

static bool admits_host(struct worker_slot *slot, const struct host *host, struct refusal *refusal)
{
    const struct host_rules *rules;
    return policy_admits_host(policy_of(slot), host, &rules, refusal) ||
           (!rules && refusal->code == REFUSAL_HOST_NOT_ALLOWED && use_approval(slot, host));
}

static bool admits(const struct worker *worker, const struct connection_request *request,
                   struct refusal *refusal)
{
    if (bytes_is_nocase(request->method, "CONNECT")) /* a parent proxy might open a tunnel */
        refusal_set(refusal, REFUSAL_BAD_REQUEST, "For a tunnel, write CONNECT in capitals.");
    else if (worker->connections.count > ASSURED_CONNECTIONS &&
             under_way > platform_descriptor_limit() / DESCRIPTORS_PER_CONNECTION)
        refusal_set(refusal, REFUSAL_OVERLOADED,
                    "Too many connections are being made at once. Try again, or raise the daemon's "
                    "limit on open files.");
    else
        return admits_host(worker->slot, &request->host, refusal);
    return false;
}

/* With neither a socket nor a refusal, the attempt was given up. */
static void close_attempt(struct connection *connection, int fd, const struct refusal *refusal)
{
    struct address peer = fd < 0 ? (struct address){0} : socket_peer(fd);
    records_note_connection(connection->worker, &connection->host, connection->asked,
                            fd < 0 ? NULL : &peer, refusal ? refusal->code : REFUSAL_NONE);
    list_remove(&connection->node);
    free(connection);
    under_way--;
}

static void answer(void *owner, int fd, const struct refusal *refusal)
{
    struct connection *connection = owner;
    struct channel *channel = connection->worker->channel;
    struct buf body = {0};
    wire_put_number(&body, connection->id);
    refusal_pack(refusal, &body);
    close_attempt(connection, fd, refusal);
    channel_give(channel, TO_WORKER_CONNECTION, &body, fd);
}

/* Sockets that it does not take count too. Its listening ones may be among those. */
static bool has_room(const struct worker *worker)
{
    return worker->connections.count + channel_unsent_descriptors(worker->channel) <
           MOST_OPEN_CONNECTION_REQUESTS + 4 * MOST_DESCRIPTORS;
}

bool broker_serve(struct worker *worker, struct wire *in)
{
    struct worker_slot *slot = worker->slot;
    struct connection_request request;
    struct refusal refusal;
    uint64_t id = wire_number(in, UINT64_MAX);
    connection_request_unpack(in, &request);
    if (!wire_done(in) || !has_room(worker))
        return false;

    struct connection *connection = NEW(struct connection);
    *connection = (struct connection){.worker = worker, id, request.host, .asked = clock_wall()};
    list_append(&worker->connections, &connection->node);
    under_way++;
    records_expect(worker, &request.host);
    if (admits(worker, &request, &refusal))
        connection->dialer =
            dialer_start(slot->policy, &slot->resolver, &request, answer, connection);
    else
        answer(connection, -1, &refusal);
    return true;
}

bool broker_cancel(struct worker *worker, struct wire *in)
{
    uint64_t id = wire_number(in, UINT64_MAX);
    LIST_EACH (struct connection, connection, &worker->connections, node)
        if (connection->id == id) {
            dialer_cancel(connection->dialer);
            answer(connection, -1, NULL);
            break;
        }
    return wire_done(in);
}

void broker_forget(struct worker *worker)
{
    LIST_EACH (struct connection, connection, &worker->connections, node) {
        dialer_cancel(connection->dialer);
        close_attempt(connection, -1, NULL);
    }
}
