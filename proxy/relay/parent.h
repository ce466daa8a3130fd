/* Writes our requests to a parent proxy, and turns its error responses into refusals. */
#pragma once

#include "proxy/policy/destination.h"
#include "proxy/policy/policy.h"

/* Plain HTTP is handed to the parent as a URL, since most allow no CONNECT to port 80. */
bool parent_takes_urls(const struct destination *to);

/* The authority that the parent is asked for: the host, or its `connect_to` address. */
struct host_text parent_authority(const struct config *config, const struct host *host);

/* `login` is USER:PASSWORD, or NULL. */
void parent_write_connect(const struct config *config, const struct secret *login,
                          const struct host *host, struct buf *out);

/* The value of Proxy-Authorization; empty if there is none. */
void parent_authorization(const struct secret *login, struct buf *out);

void parent_refusal(const struct host *host, unsigned status, struct refusal *refusal);
