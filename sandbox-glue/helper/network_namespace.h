/* A network namespace that has loopback alone, made without privilege. */
#pragma once

#include "base/core.h"

/* Moves this process into one, in which `folder`'s resolv.conf and roots stand for the machine's.
 * False, with nothing changed, where that is not permitted. */
MUST_CHECK bool network_namespace_enter(const char *folder);

/* Whether the present namespace has no interface up but loopback. */
bool network_namespace_is_closed(void);

bool interface_is_down(const char *name);
