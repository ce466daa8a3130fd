/* The entries of `deny`, which beat every other rule. */
#pragma once

#include "base/table.h"
#include "config/config.h"
#include "proxy/policy/refusal.h"

struct denials {
    struct table by_pattern;
};

void denials_add(struct denials *denials, const struct allowance *entry, struct arena *arena);

/* With a NULL request, only an entry for the whole host counts. */
MUST_CHECK bool denials_admit(const struct denials *denials, const struct host *host,
                              const struct head *request, struct refusal *refusal);
