/* Finds out by trying whether a network is closed. A firewall outside leaves the routes in place.
 */
#pragma once

#include "base/core.h"

/* `addresses` have their ports, and end with NULL. In a pod, the cluster's API server
 * is tried too. A policy may take effect late, so this waits a while for the network to close.
 * Returns an address that can still be reached, or NULL. */
const char *network_probe(const char *const *addresses);
