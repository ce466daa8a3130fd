/* Reads the commands at the start of a push (gitprotocol-pack(5)), and judges them by a `git` rule.
 * The pack behind them is not read. */
#pragma once

#include "proxy/policy/git_routes.h"

#define LARGEST_PUSH_COMMANDS MIB

/* It starts zeroed. */
struct git_push {
    size_t offset; /* of the next line in the body */
    bool is_in_options, has_options, wants_report, wants_side_band, is_malformed;
    const char *cause; /* why it is refused, or NULL */
    struct buf report; /* for each ref: its name, a NUL, its own cause if it has one, a NUL */
};

/* `body` is all that has come so far. False while more of it is needed. */
MUST_CHECK bool git_push_read(struct git_push *push, const struct git_rule *rule, struct bytes body,
                              bool is_whole);

/* The refusal as a report in which every ref is rejected. False if the client would read none. */
bool git_push_respond(const struct git_push *push, const struct refusal *refusal,
                      struct own_response *out);

void git_push_free(struct git_push *push);
