/* Lets a request for an unknown host wait for the user's answer, where the policy says to ask. */
#pragma once

#include "proxy/relay/exchange_state.h"

/* For a request that the policy has just refused. False if it is not one to ask about. */
bool approval_ask(struct exchange *exchange);

/* The policy has changed while it waits. */
void approval_review(struct exchange *exchange);

void approval_end(const struct exchange *exchange);
