/* Whether the sandbox could itself make a request that it asks a provider to make. */
#pragma once

#include "proxy/policy/policy.h"

/* Who asks. `login` is the minted token that it gave as its proxy password, or NULL. */
struct requester {
    const struct policy *policy;
    const struct token_entry *login;
};

/* To call a server is to write to it, with any credential of the sandbox's choice. */
enum reach { REACH_TO_READ, REACH_TO_CALL };

/* `url` is only its start if `is_cut`. `host` gets its host, or an empty name if it has none. */
bool may_reach_url(const struct requester *requester, struct bytes url, bool is_cut,
                   enum reach reach, struct host *host);

/* Every path of it. Providers take a domain to include its subdomains, so none may be denied. */
bool may_reach_domain(const struct requester *requester, struct bytes domain, enum reach reach,
                      struct host *host);

bool may_read_any_host(const struct requester *requester);
