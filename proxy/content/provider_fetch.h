/* Finds what a request to a model would have its provider fetch or call, and judges that as if the
 * sandbox did it itself. */
#pragma once

#include "proxy/content/reach.h"
#include "proxy/content/strict_json.h"
#include "proxy/policy/refusal.h"

/* What is known of an open object, in case it turns out to be a tool or a network policy. */
struct fetch_object {
    char type[48], unknown_key[JSON_LONGEST_KEY + 2];
    bool has_domains, has_domains_in_parameters, has_closed_domain;
};

struct fetch_reader {
    struct strict_json json;
    struct requester requester; /* set before each feed, since the policy may change */
    bool is_gemini, types_its_tools, is_search;
    struct fetch_object objects[JSON_MOST_DEPTH + 1];
    struct host closed_domain;
    struct refusal refusal;
};

void fetch_reader_begin(struct fetch_reader *reader, const struct head *request);
MUST_CHECK bool fetch_reader_end(struct fetch_reader *reader, struct refusal *refusal);
