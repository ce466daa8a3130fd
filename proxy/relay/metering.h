/* The meter's part in an exchange. Without a budget it only watches. Under one, the request is read
 * whole, its worst case is reserved before it is sent, and nothing that costs money passes unseen.
 *
 * Each function does nothing for an exchange that costs no money. */
#pragma once

#include "proxy/relay/exchange_state.h"

/* The gates before and after the one that reads the body. */
enum gate_result metering_gate(struct exchange *exchange, struct refusal *refusal);
enum gate_result worst_case_gate(struct exchange *exchange, struct refusal *refusal);

/* What the exchange's permit has to reserve, or NULL. */
const struct cost *metering_reservation(const struct exchange *exchange);

void metering_watch_request(struct exchange *exchange, struct bytes data);
void metering_watch_response(struct exchange *exchange, const struct head *response);

/* Whether an event is kept from the client; and what it may get of `data`. */
bool metering_filters(const struct exchange *exchange);
struct bytes metering_filter(struct exchange *exchange, struct bytes data, bool is_last,
                             struct buf *space);

/* The client has gone. True if the response is still to be read, for its usage. */
bool metering_outlives_client(struct exchange *exchange);
bool metering_has_lost_client(const struct exchange *exchange);

/* Fails if a budget has been set since, which the exchange could still get around. */
MUST_CHECK bool metering_is_upheld(const struct exchange *exchange, struct refusal *refusal);

/* Charges what is still open, and fills in the audit record, which borrows until the second. */
void metering_settle(struct exchange *exchange);
void metering_free(struct exchange *exchange);

/* Under a budget, a WebSocket's messages go to the second instead of the upstream. */
bool metering_holds_messages(const struct exchange *exchange);
enum flow metering_hold_messages(struct exchange *exchange, struct bytes data);
