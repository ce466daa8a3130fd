/* Reads a JSON body for each of a request's content rules, without I/O. */
#pragma once

#include "proxy/content/reach.h"
#include "proxy/policy/content_rules.h"

struct json_check;

/* The rules' lists have to outlive it. */
struct json_check *json_check_new(const struct content_rules *rules, const struct head *request);

/* The body's next bytes, decoded. */
void json_check_feed(struct json_check *check, const struct requester *requester,
                     struct bytes data);

MUST_CHECK bool json_check_end(struct json_check *check, struct refusal *refusal);

/* The refusal in the protocol's own form; false if it has none. */
bool json_check_respond(const struct json_check *check, const struct refusal *refusal,
                        struct own_response *out);

void json_check_free(struct json_check *check); /* takes NULL */
