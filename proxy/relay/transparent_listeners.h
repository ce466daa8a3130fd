/* Chooses the ports on which a sandbox listens for clients that ignore the proxy settings, and the
 * DNS answers that lead those clients there. */
#pragma once

#include "proxy/policy/policy.h"

/* Fills `out`, which has room for `most`, and returns the count. */
size_t transparent_listeners_list(const struct policy *policy, struct address *out, size_t most);

struct address transparent_listeners_lookup(const struct policy *policy, const struct host *name);

/* What connecting to a transparent listener says of the destination: its port, and perhaps its
 * name. False if the address is not one that the sandbox's DNS gives. */
bool transparent_listeners_destination(const struct policy *policy,
                                       const struct address *transparent_listener,
                                       struct host *out);
