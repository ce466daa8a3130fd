/* The command line's view of the ledger. */
#pragma once

#include "base/json.h"
#include "proxy/ledger/ledger.h"

/* Reaches the ledger by itself, so it needs no daemon, and works beside replicas. It starts zeroed.
 * Unless it `catches_up`, the last second may be missing. */
MUST_CHECK bool spend_open(struct ledger *ledger, bool catches_up, struct error *error);
void spend_close(struct ledger *ledger);

#define AUTO_SPEND CLEANUP(spend_close) struct ledger

/* Adds an array `budgets`, with each one's `name`, `period`, `budget` and `usd`. */
MUST_CHECK bool spend_describe_budgets(struct ledger *ledger, cJSON *json, struct error *error);
void spend_print_budgets(const cJSON *json);

/* Asks the daemon. */
MUST_CHECK bool spend_of_holder(const char *name, millis created, money *out, struct error *error);
