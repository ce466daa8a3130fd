/* Routes at which a provider answers a key with a new real credential. The scrubber cannot know
 * that credential, so a key is not sent there unless its entry says `new_keys: allow`. */
#pragma once

#include "base/host.h"
#include "proxy/http/message.h"

/* Errs towards yes: a path counts in every spelling that a server might take for the route. */
bool route_issues_key(const struct host *host, const struct head *request);
