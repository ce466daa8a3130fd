/* The inside of an exchange, shared by its files. exchange.c has its life and its one exit,
 * gates.c decides whether the request is sent, request.c sends it, response.c relays the
 * answer, screening.c reads what it says, and metering.c counts what it costs. */
#pragma once

#include "proxy/policy/audit.h"
#include "proxy/policy/decide.h"
#include "proxy/policy/response_body.h"
#include "proxy/relay/exchange.h"
#include "proxy/relay/permits.h"
#include "proxy/relay/pool.h"

/* What the upstream has sent and the response scrubber has not yet had the time for, in this order.
 */
struct backlog {
    struct buf data;
    struct head *trailers; /* NULL until the response has ended */
    const char *failure;   /* NULL unless the upstream has gone since */
    struct task task;
};

/* An exchange goes through these in order, though it may skip some, and goes back to
 * PHASE_CONNECTING if its request is sent again. The request's body may keep coming throughout. */
enum exchange_phase {
    PHASE_GATED,      /* the request is passing the gates, or waits at one */
    PHASE_BUFFERING,  /* it waits at a gate that needs its whole body */
    PHASE_CONNECTING, /* it is admitted, and waits for a connection from the pool */
    PHASE_SENT,       /* the upstream has it, and the client has no final response yet */
    PHASE_RESPONDING, /* the client has the response's head, so it can no longer be told why not */
    PHASE_RESPONDED,  /* the client has the whole response */
};

enum gate_result { GATE_ADMITS, GATE_REFUSES, GATE_WAITS };

struct exchange {
    struct node node;
    enum exchange_phase phase;
    size_t next_gate;
    struct policy *policy;
    struct side *client, *upstream; /* `upstream` is NULL until the pool has served the waiter */
    struct pool_waiter waiter;
    struct timer silence;
    struct destination to;
    struct verdict verdict;

    const struct token_entry *login; /* the client's proxy password, if it gave one */
    struct permit permit;
    enum { APPROVAL_UNASKED, APPROVAL_AWAITED, APPROVAL_OVER } approval;
    struct screening *screening; /* while its content is being judged */
    struct metering *metering;   /* NULL unless it can cost money */

    /* The head is kept throughout, to be judged again. The body is kept until it has been sent;
     * and, while it is small, until the response begins, in case it has to be sent again. */
    struct head *request, *trailers;
    struct buf body;
    bool request_ended;
    bool is_spent; /* it can no longer be sent again */
    unsigned sendings;
    struct body_excerpt *excerpt; /* of a buffered body, while `inspection` fills it */
    struct task inspection;

    enum flow request_flow, response_flow; /* FLOW_WAIT while that direction's producer is paused */

    const struct secret_patterns *patterns; /* NULL if the response is not scrubbed */
    struct shared_patterns *held_patterns;  /* what that is a part of */
    struct response_body response_body;
    struct backlog backlog;
    struct head *held_head;
    struct timer head_delay;

    unsigned interim_responses;

    struct audit_record record;
    struct buf record_text; /* what the record's method and path point into */
    uint32_t journal_entry;
    millis started;
};

static inline bool exchange_is_over(const struct exchange *exchange)
{
    return exchange->client == NULL;
}

/* A tunnel or a WebSocket, whose directions end on their own. */
static inline bool exchange_is_duplex(const struct exchange *exchange)
{
    return exchange->to.protocol == UPSTREAM_TUNNEL || exchange->record.status == 101;
}

static inline bool response_is_behind(const struct exchange *exchange)
{
    return buf_len(&exchange->backlog.data) > 0;
}

void exchange_note_activity(struct exchange *exchange);

/* One of its two messages has ended. Finishes, if nothing more is to come. */
void exchange_note_end(struct exchange *exchange);

/* The upstream has failed, and the request is not sent again. Finishes. */
void exchange_give_up(struct exchange *exchange, enum upstream_failure failure, const char *cause);

/* Tells the client why, if it is not too late for that, and finishes. */
void exchange_refuse(struct exchange *exchange, const struct refusal *refusal);

/* The same on a WebSocket whose upstream is between messages: the reason is its last message. */
void exchange_refuse_message(struct exchange *exchange, const struct refusal *refusal);

/* Notes it as open, so that it is recorded even if the worker dies. */
void exchange_journal(struct exchange *exchange);

/* Gives a response of our own, whose body it frees, and finishes. */
void exchange_respond(struct exchange *exchange, struct own_response *response);

/* Whether the policy that is now in force admits it. */
MUST_CHECK bool exchange_is_upheld(const struct exchange *exchange, struct refusal *refusal);

/* Stops a producer that has to wait; or ends the exchange, if the worker holds too much. */
enum flow exchange_hold_back(struct exchange *exchange);

/* Fails if the worker has too many exchanges, or holds too much. */
MUST_CHECK bool exchange_has_room(struct refusal *refusal);

void exchange_release_upstream(struct exchange *exchange);

/* Takes the request through the gates that it has not passed yet. */
void gates_continue(struct exchange *exchange);

/* For a gate that needs the body, or its start, before an upstream is there to ask for it. */
void gates_invite_body(struct exchange *exchange);
MUST_CHECK bool gates_may_buffer(const struct exchange *exchange, uint64_t size,
                                 struct refusal *refusal);

/* For PHASE_BUFFERING: the body's next bytes, and its end. */
enum flow gates_buffer_body(struct exchange *exchange, struct bytes data);
void gates_inspect_body(struct exchange *exchange);

/* Sends a request that has passed every gate. */
void request_send(struct exchange *exchange);
enum flow request_pass_on(struct exchange *exchange, struct bytes data); /* to the upstream */
enum flow request_data(struct exchange *exchange, struct bytes data);
enum flow request_screened_data(struct exchange *exchange, struct bytes data);
void request_end(struct exchange *exchange, const struct fields *trailers);
const struct fields *request_trailers(const struct exchange *exchange);
void request_forget(struct exchange *exchange);

/* Sends the request again if that is safe, and says whether it was. */
bool request_retry(struct exchange *exchange, enum upstream_failure failure);

void response_head(struct exchange *exchange, const struct head *head);
enum flow response_data(struct exchange *exchange, struct bytes data);
void response_end(struct exchange *exchange, const struct fields *trailers);
void response_forget(struct exchange *exchange);
