/* Judges the tool calls in a body of the Model Context Protocol, and words their refusal. */
#pragma once

#include "base/strvec.h"
#include "proxy/content/strict_json.h"
#include "proxy/policy/refusal.h"

struct mcp_reader {
    struct strict_json json;
    strv tools;
    bool is_batch, has_closed_call;
    struct {
        bool is_call, names_open_tool;
    } message;
    struct buf id; /* as JSON */
};

void mcp_reader_begin(struct mcp_reader *reader, strv tools);
MUST_CHECK bool mcp_reader_end(struct mcp_reader *reader, struct refusal *refusal);
void mcp_reader_free(struct mcp_reader *reader);

/* The refusal as that call's failed result, which a client shows to its model. False if the body
 * was not one call with an id. */
bool mcp_reader_respond(const struct mcp_reader *reader, const struct refusal *refusal,
                        struct own_response *out);
