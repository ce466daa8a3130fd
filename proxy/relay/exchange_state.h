/* The inside of an exchange, shared by its three files: exchange.c has its life and its one exit,
 * request.c the way up, and response.c the way down. */
#pragma once

#include "proxy/policy/audit.h"
#include "proxy/policy/decide.h"
#include "proxy/policy/response_scrubber.h"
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

struct exchange {
    struct node node;
    struct policy *policy;
    struct side *client, *upstream; /* `upstream` is NULL until the pool has served the waiter */
    struct pool_waiter waiter;
    struct timer silence;
    struct destination to;
    struct verdict verdict;

    const struct token_entry *login; /* the client's proxy password, if it gave one */
    struct permit permit;

    /* The head is kept throughout, to be judged again. The body is kept until it has been sent;
     * and, while it is small, until the response begins, in case it has to be sent again. */
    struct head *request, *trailers;
    struct buf body;
    bool is_spent; /* it can no longer be sent again */
    unsigned sendings;
    bool is_gathering;            /* the whole body is read before anything is sent */
    struct body_excerpt *excerpt; /* of that body, while `inspection` fills it */
    struct task inspection;
    bool request_ended, request_waits;
    bool is_duplex; /* a tunnel or a WebSocket, whose directions end on their own */

    const struct secret_patterns *patterns; /* NULL if the response is not scrubbed */
    struct shared_patterns *held_patterns;  /* what that is a part of */
    struct response_scrubber sieve;
    struct backlog backlog;
    struct head *held_head;
    struct timer head_delay;

    unsigned interim_responses;
    bool answers_head, is_grpc, response_begun, response_ended, response_waits;

    struct audit_record record;
    struct buf record_text; /* what the record's method and path point into */
    millis started;
};

static inline bool exchange_is_over(const struct exchange *exchange)
{
    return exchange->client == NULL;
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

/* Gives a response of our own, whose body it frees, and finishes. */
void exchange_respond(struct exchange *exchange, struct own_response *response);

/* Whether the policy that is now in force admits it. */
MUST_CHECK bool exchange_is_upheld(const struct exchange *exchange, struct refusal *refusal);

/* Stops a producer that has to wait; or ends the exchange, if the worker holds too much. */
enum flow exchange_hold_back(struct exchange *exchange, bool *waits);

void exchange_release_upstream(struct exchange *exchange);

void request_start(struct exchange *exchange);
enum flow request_data(struct exchange *exchange, struct bytes data);
void request_end(struct exchange *exchange, const struct fields *trailers);
void request_forget(struct exchange *exchange);

/* Sends the request again if that is safe, and says whether it was. */
bool request_retry(struct exchange *exchange, enum upstream_failure failure);

void response_head(struct exchange *exchange, const struct head *head);
enum flow response_data(struct exchange *exchange, struct bytes data);
void response_end(struct exchange *exchange, const struct fields *trailers);
void response_forget(struct exchange *exchange);
