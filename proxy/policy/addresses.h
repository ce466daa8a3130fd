/* Which addresses may be dialled. Pure: nothing here resolves or connects. */
#pragma once

#include "config/config.h"
#include "proxy/net/dial.h"
#include "proxy/policy/refusal.h"

/* Whether the address is on the public internet, and so is any IPv4 address that it embeds. */
bool address_is_public(const struct address *address);

/* The address that `upstream.connect_to` gives the host, if any. */
bool addresses_pinned(const struct config *config, const struct host *host, struct address *out);

/* Removes the addresses that may not be dialled for `host`, and refuses if none is left. */
MUST_CHECK bool addresses_vet(const struct config *config, const struct host *host,
                              struct addresses *addresses, struct refusal *refusal);

/* Vets what can be told without resolving: an address, or a name that always means loopback. It is
 * all that can be vetted when a parent proxy does the resolving. */
MUST_CHECK bool addresses_vet_name(const struct config *config, const struct host *host,
                                   struct refusal *refusal);

/* Whether `upstream.no_proxy` names the host. */
bool addresses_bypass_parent(const struct config *config, const struct host *host);

/* Whether `upstream.proxy` is the way to the host. */
bool addresses_via_parent(const struct config *config, const struct host *host);

/* Whether dialling the address would reach one of `listeners`. `is_local` says that it is known to
 * be one of this machine's. */
bool address_is_own(const struct addresses *listeners, const struct address *address,
                    bool is_local);
