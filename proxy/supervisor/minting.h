/* `token mint` and `token revoke`, as changes to the state that the supervisor makes. */
#pragma once

#include "base/bytes.h"
#include "proxy/supervisor/waiter.h"

/* The first takes the edits as token_edits_print() gives them. */
MUST_CHECK bool minting_start_mint(struct bytes edits, struct waiter *waiter, struct error *error);
void minting_start_revoke(struct bytes name, struct waiter *waiter);
