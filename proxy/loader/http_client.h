/* The supervisor's own requests, to token endpoints. They block, and take the way that a worker's
 * would: `connect_to`, `ca_file` and the parent proxy. The user named the endpoint and no sandbox
 * has a say in the request, so its address is not vetted. */
#pragma once

#include "ca/roots.h"
#include "tokens/kinds/token_request.h"

struct token_route {
    struct http_client http_client;
    const struct config *config;
    const struct roots *roots;
    const struct key *proxy_auth;
};

/* It borrows all three. */
struct token_route token_route(const struct config *config, const struct roots *roots,
                               const struct key *proxy_auth);
