/* Tells a git fetch, which is a POST that changes nothing, from any other POST
 * (gitprotocol-http(5), gitprotocol-v2(5)). */
#pragma once

#include "proxy/http/message.h"

bool git_fetch_has_head(const struct head *request);

/* Whether the body, as it was sent, holds only lines that git sends in a fetch. */
bool git_fetch_has_body(const struct head *request, struct bytes body);
