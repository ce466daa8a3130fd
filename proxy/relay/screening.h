/* Holds a request back until proxy/content/ has judged what it says: a JSON body, the commands of a
 * push, or each message on a WebSocket. */
#pragma once

#include "proxy/relay/exchange_state.h"

enum gate_result screening_gate(struct exchange *exchange, struct refusal *refusal);

/* While the exchange has a `screening`: the request's data, and its end before it is sent. */
enum flow screening_data(struct exchange *exchange, struct bytes data);
void screening_end(struct exchange *exchange);

void screening_watch_response(struct exchange *exchange);
void screening_free(struct exchange *exchange);
