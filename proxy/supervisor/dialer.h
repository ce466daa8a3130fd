/* Makes one connection for the broker: resolves, vets and dials, and asks a parent proxy if there
 * is one. It does not judge whether the host is allowed. */
#pragma once

#include "proxy/policy/policy.h"
#include "proxy/relay/connector.h"
#include "proxy/supervisor/resolver.h"

struct dialer;

/* Gives the socket away, or has -1 and says why. The dialer is gone by then. */
typedef void dialer_done(void *owner, int fd, const struct refusal *refusal);

/* Holds the policy, and borrows the resolver. Never calls back before it returns. */
struct dialer *dialer_start(struct policy *policy, struct resolver *resolver,
                            const struct connection_request *request, dialer_done *done,
                            void *owner);
void dialer_cancel(struct dialer *dialer);
