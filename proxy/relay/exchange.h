/* One request and its response, between two sides that may speak any protocol.
 *
 * These are the calls that sides make. Any of them may end the exchange, which clears the side's
 * `exchange` and releases it; called after that, they do nothing. */
#pragma once

#include "proxy/policy/destination.h"
#include "proxy/relay/side.h"

/* Decides the request and sends it on, or answers it with a refusal. */
void exchange_begin(struct side *client, const struct connection_info *connection_info,
                    const struct head *request);

/* Answers with a refusal that the connection has already decided on. `request` may be NULL. */
void exchange_reject(struct side *client, const struct connection_info *connection_info,
                     const struct head *request, const struct refusal *refusal);

/* Puts another side in the client's place. Unlike the others, this may be called from side_ops. */
void exchange_move_client(struct side *from, struct side *to);

/* An interim or final response. */
void exchange_head(struct side *upstream, const struct head *response);

MUST_CHECK enum flow exchange_data(struct side *from, struct bytes data);
void exchange_end(struct side *from, const struct fields *trailers);

/* This side, which had said FLOW_WAIT, can take more. */
void exchange_resume(struct side *side);

/* With a NULL refusal, the client has gone. */
void exchange_client_failed(struct side *client, const struct refusal *refusal);

enum upstream_failure {
    UPSTREAM_BROKE,
    UPSTREAM_WAS_STALE, /* a reused connection closed without a word; it may have got the request */
    UPSTREAM_DECLINED,  /* it says that it did not act on the request */
};

/* `cause` is a constant. */
void exchange_upstream_failed(struct side *upstream, enum upstream_failure failure,
                              const char *cause);

/* Ends the exchanges that relied on a rule or a token which is gone, and no others. Says whether
 * any still keeps an old policy, which a later review may free. */
bool exchanges_review(void);

/* Ends those that have outlived their clients. */
void exchanges_end(void);
