/* Writes our requests to a parent proxy, and turns its error responses into refusals. */
#pragma once

#include "proxy/policy/destination.h"
#include "proxy/policy/policy.h"
#include "proxy/relay/connector.h"

/* Plain HTTP is handed to the parent as a URL, since most allow no CONNECT to port 80. */
bool parent_takes_urls(const struct destination *to);

/* `login` is USER:PASSWORD, or NULL. */
void parent_write_connect(const struct config *config, const struct secret *login,
                          const struct host *host, struct buf *out);

/* The start of a plain request's head, which lets the connection carry no other request. */
void parent_write_start(const struct config *config, const struct connection_request *request,
                        struct buf *out);

/* The value of Proxy-Authorization; empty if there is none. */
void parent_authorization(const struct secret *login, struct buf *out);

void parent_refusal(const struct host *host, unsigned status, struct refusal *refusal);
