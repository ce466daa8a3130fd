#include "proxy/content/mcp.h"

#include "base/encoding.h"
#include "proxy/policy/scope.h"

static bool is_open(strv tools, const struct json_value *name)
{
    if (name->kind != JSON_STRING || name->length > name->text.len ||
        !bytes_all(name->text, is_visible))
        return false;
    while (*tools && !glob_matches(bytes_of(*tools), name->text))
        tools++;
    return *tools;
}

/* Only a method that is plainly another one is not a call. */
static bool may_be_call(const struct json_value *method)
{
    return method->kind != JSON_STRING || !bytes_all(method->text, is_visible) ||
           bytes_is_nocase(method->text, "tools/call");
}

static void note_id(struct mcp_reader *reader, const struct json_value *id)
{
    if (id->kind == JSON_NUMBER)
        buf_add(&reader->id, id->text);
    else if (id->kind == JSON_STRING && id->length == id->text.len)
        json_quote(id->text, &reader->id);
}

static bool visit(struct strict_json *json, const struct json_value *value, struct bytes path)
{
    struct mcp_reader *reader = OWNER(json, struct mcp_reader, json);
    reader->is_batch |= value->depth == 0 && value->kind == JSON_ARRAY;
    if (bytes_skip(&path, "[]"))
        bytes_skip(&path, ".");

    if (value->kind == JSON_END && path.len == 0) {
        reader->has_closed_call |= reader->message.is_call && !reader->message.names_open_tool;
        memset(&reader->message, 0, sizeof reader->message);
    } else if (bytes_is(path, "method")) {
        reader->message.is_call = may_be_call(value);
    } else if (bytes_is(path, "params.name")) {
        reader->message.names_open_tool = is_open(reader->tools, value);
    } else if (bytes_is(path, "id") && !reader->is_batch) {
        note_id(reader, value);
    } else if (bytes_is(path, "[]")) {
        reader->has_closed_call = true; /* a batch in a batch */
    }
    return path.len == 0 || bytes_is(path, "params");
}

void mcp_reader_begin(struct mcp_reader *reader, strv tools)
{
    *reader = (struct mcp_reader){.json.visit = visit, .tools = tools};
}

bool mcp_reader_end(struct mcp_reader *reader, struct refusal *refusal)
{
    AUTO_BUF list = {0};
    const char *flaw = strict_json_end(&reader->json);
    if (flaw) {
        buf_free(&reader->id);
        return refuse(refusal, REFUSAL_TOOL_NOT_ALLOWED,
                      "This host has a `tools` rule, and this body %s.", flaw);
    }
    strv_join(reader->tools, ", ", &list);
    return !reader->has_closed_call ||
           refuse(
               refusal, REFUSAL_TOOL_NOT_ALLOWED,
               "This tool is not allowed. Only the user can add it, outside the sandbox, to this "
               "host's `tools`, which has: %s",
               buf_len(&list) ? buf_string(&list) : "none");
}

void mcp_reader_free(struct mcp_reader *reader)
{
    strict_json_free(&reader->json);
    buf_free(&reader->id);
}

bool mcp_reader_respond(const struct mcp_reader *reader, const struct refusal *refusal,
                        struct own_response *out)
{
    struct buf json = {0};
    if (buf_len(&reader->id) == 0)
        return false;
    buf_printf(&json,
               "{\"jsonrpc\":\"2.0\",\"id\":%.*s,\"result\":{\"resultType\":\"complete\","
               "\"isError\":true,\"content\":[{\"type\":\"text\",\"text\":\"hermes-egress (%s): ",
               BYTES_ARG(buf_view(&reader->id)), refusal_name(refusal->code));
    json_escape(bytes_of(refusal->message), &json);
    buf_add_text(&json, "\"}]}}\n");
    refusal_respond_with(refusal, 200, "application/json", &json, out);
    return true;
}
