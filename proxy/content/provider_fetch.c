/* The dialects name these things alike, and nest them in many ways. So this goes by the ends of
 * paths: any field that is named like a URL is one, unless it is known to be mere data. */
#include "proxy/content/provider_fetch.h"

#include <stdio.h>

#include "base/encoding.h"

#define OPT_OUT "set `provider_fetch: allow` for its credential in egress.yaml"

/* clang-format off */

/* Schemas, arguments and labels; and what a provider has cited in an earlier answer. */
static const char *const mere_data[] = {
    "inputschema", "outputschema", "inputexamples", "parameters", "parametersjsonschema", "schema",
    "jsonschema", "responseschema", "responsejsonschema", "functiondeclarations", "content[].input",
    "arguments", "args", "functionresponse.response", "metadata", "clientmetadata", "labels",
    "headers", "logitbias", "citations", "annotations", "input[].action", "input[].results", NULL,
};

/* By their types without dates. They run in the sandbox, or reach no address of its choice. */
static const char *const harmless_tools[] = {
    "", "function", "custom", "namespace", "local_shell", "shell", "apply_patch", "bash", "memory",
    "memory_toolset", "computer_toolset", "browser_toolset", "programmatic_tool_calling",
    "text_editor", "computer", "computer_use", "computer_use_preview", "tool_search",
    "tool_search_tool_regex", "tool_search_tool_bm25", "advisor", "mcp", "mcp_toolset",
    "code_execution", "code_interpreter", "image_generation", "file_search", "web_search",
    "web_search_preview", "google_search", "openrouter:web_search", "openrouter:datetime",
    "web", "file-parser", "response-healing", "moderation", "auto-router", NULL,
}, *const fetching_tools[] = {
    "web_fetch", "web-fetch", "openrouter:web_fetch", "url_context", NULL,
}, *const harmless_gemini_tools[] = {
    "functiondeclarations", "googlesearch", "googlesearchretrieval", "codeexecution", "computeruse",
    "filesearch", "googlemaps", "mcpservers", NULL,
};

/* Each stands for tools, or requests, that the provider holds. */
static const char *const unseen[] = {
    "connectorid", "tunnelid", "prompt.id", "preset", "inputfileid", "inputconfig.filename", NULL,
};
/* clang-format on */

static bool ends_with_any(struct bytes path, strv endings)
{
    while (*endings && !json_path_ends(path, *endings))
        endings++;
    return *endings;
}

static void refuse_host(struct fetch_reader *reader, const struct host *host)
{
    struct host_text name = host_format_short(host);
    struct refusal denial;
    if (*host->name && !denials_admit(&reader->requester.policy->denials, host, NULL, &denial))
        refusal_set(&reader->refusal, REFUSAL_PROVIDER_FETCH_DENIED,
                    "This request asks the provider to reach a closed host: %s", denial.message);
    else if (!*host->name)
        refusal_set(&reader->refusal, REFUSAL_PROVIDER_FETCH_DENIED,
                    "This request asks the provider to fetch an address that is no plain HTTP URL. "
                    "Send the content itself, or " OPT_OUT ".");
    else
        refusal_set(&reader->refusal, REFUSAL_PROVIDER_FETCH_DENIED,
                    "This request asks the provider to reach %s, in a way that this sandbox may "
                    "not. To allow it, run outside the sandbox: hermes-egress allow %s",
                    name.text, name.text);
}

static bool is_name_byte(int c)
{
    return is_alnum(c) || is_one_of(c, "_-:.[]");
}

/* Only the sandbox itself gets this message, so it may quote a plain name. */
static void refuse_unknown(struct fetch_reader *reader, struct bytes name)
{
    name = bytes_take_while(&name, is_name_byte);
    refusal_set(&reader->refusal, REFUSAL_PROVIDER_FETCH_DENIED,
                "This request has `%.*s`, and what that makes the provider reach is not known. "
                "Leave it out, or " OPT_OUT ".",
                BYTES_ARG(bytes_first(name, sizeof reader->objects->type)));
}

static void judge_fetching_tool(struct fetch_reader *reader, const char *type)
{
    if (!may_read_any_host(&reader->requester))
        refusal_set(&reader->refusal, REFUSAL_PROVIDER_FETCH_DENIED,
                    "The tool %s lets the provider fetch from any host, which this sandbox may "
                    "not. Limit its `allowed_domains` to allowed hosts, or " OPT_OUT ".",
                    type);
}

static struct bytes without_date(struct bytes type)
{
    struct bytes name = type;
    while (name.len && (is_digit(name.ptr[name.len - 1]) || name.ptr[name.len - 1] == '_'))
        name.len--;
    size_t digits = bytes_find(bytes_from(type, name.len), BYTES("_"));
    return digits == NOT_FOUND || name.len == 0 ? type : bytes_first(type, name.len + digits);
}

/* A filter counts only where that kind of tool has it. */
static bool is_filtered(const struct fetch_object *tool, struct bytes family)
{
    return bytes_is(family, "openrouter:web_fetch")
               ? tool->has_domains_in_parameters
               : tool->has_domains && !bytes_is(family, "url_context");
}

static void judge_tool(struct fetch_reader *reader, const struct fetch_object *tool)
{
    struct bytes family = without_date(bytes_of(tool->type));
    if (*tool->unknown_key && !(reader->types_its_tools && *tool->type))
        refuse_unknown(reader, bytes_of(tool->unknown_key));
    if (reader->refusal.code || strv_has(harmless_tools, family))
        return;
    if (!strv_has(fetching_tools, family))
        refuse_unknown(reader, bytes_of(tool->type));
    else if (tool->has_closed_domain)
        refuse_host(reader, &reader->closed_domain);
    else if (!is_filtered(tool, family))
        judge_fetching_tool(reader, tool->type);
}

static void judge_network_policy(struct fetch_reader *reader, const struct fetch_object *policy)
{
    if (policy->has_closed_domain)
        refuse_host(reader, &reader->closed_domain);
    else if (!strv_has(STRV("disabled", "allowlist"), bytes_of(policy->type)))
        refuse_unknown(reader, BYTES("network_policy"));
}

/* Any spelling of the list can refuse a request, but only the true one makes it a filter. */
static void note_domain(struct fetch_reader *reader, const struct json_value *value,
                        struct bytes path)
{
    bool is_parameter = json_path_ends(path, "tools[].parameters.alloweddomains[]");
    struct fetch_object *owner = &reader->objects[value->depth - 2 - is_parameter];
    enum reach reach =
        json_path_ends(path, "networkpolicy.alloweddomains[]") ? REACH_TO_CALL : REACH_TO_READ;
    if (bytes_ends(value->path, ".allowed_domains[]"))
        *(is_parameter ? &owner->has_domains_in_parameters : &owner->has_domains) = true;
    owner->has_closed_domain =
        owner->has_closed_domain || value->length > value->text.len ||
        !may_reach_domain(&reader->requester, value->text, reach, &reader->closed_domain);
}

/* A search result's own URL is not fetched again. */
static bool is_url_field(struct bytes path)
{
    strv endings = STRV("url", "uri", "urls[]", "uris[]", "filedata", "refid");
    while (*endings && !bytes_ends(path, *endings))
        endings++;
    return *endings && !ends_with_any(path, STRV("content[].content[].url", "content.url"));
}

static bool is_inert_byte(int c)
{
    return is_alnum(c) || is_one_of(c, "+/=_-\r\n");
}

/* Content that comes with the request, or the id of something that the provider has. Only the start
 * of a long text is known, and parsers of URLs skip line ends. */
static bool is_inert(const struct json_value *value, struct bytes path)
{
    struct bytes text = value->text;
    bool is_plain_data =
        bytes_ends(path, "filedata") && bytes_all(bytes_first(text, 60), is_visible);
    return bytes_starts(text, "data:") ||
           (bytes_all(text, is_inert_byte) && !bytes_starts(text, "//") &&
            (is_plain_data || (value->length == text.len && bytes_all(text, is_visible))));
}

static void judge_url(struct fetch_reader *reader, const struct json_value *value,
                      struct bytes path)
{
    bool is_server = bytes_has(path, "server") || bytes_has(path, "webhook") ||
                     bytes_has(path, "callback") || bytes_has(path, "tools[]") || value->depth == 1;
    struct host host;
    if (!is_inert(value, path) &&
        !may_reach_url(&reader->requester, value->text, value->length > value->text.len,
                       is_server ? REACH_TO_CALL : REACH_TO_READ, &host))
        refuse_host(reader, &host);
}

static void read_string(struct fetch_reader *reader, const struct json_value *value,
                        struct bytes path)
{
    struct bytes text = value->text;
    bool is_search_command = reader->is_search && !bytes_starts(path, "input");
    if (is_url_field(path) ||
        (is_search_command && bytes_starts(bytes_trim(text), "http") && bytes_has(text, "://")))
        judge_url(reader, value, path);
    else if (ends_with_any(path, STRV("model", "models[]")) &&
             (value->length > text.len || bytes_has(text, "@preset/")))
        refuse_unknown(reader, BYTES("preset"));
    else if (reader->is_gemini && bytes_is(path, "agent"))
        refuse_unknown(reader, path);
}

static bool is_tool(struct bytes path)
{
    return ends_with_any(path, STRV("tools[]", "tools", "tool.definition", "plugins[]"));
}

/* Gemini names a tool's kind by a key. */
static void read_tool_key(struct fetch_reader *reader, const struct json_value *value,
                          struct bytes key, struct fetch_object *tool)
{
    if (bytes_is(key, "urlcontext"))
        judge_fetching_tool(reader, "urlContext");
    else if (reader->is_gemini && !strv_has(harmless_gemini_tools, key))
        snprintf(tool->unknown_key, sizeof tool->unknown_key, "%.*s",
                 BYTES_ARG(json_value_key(value)));
}

static void read_member(struct fetch_reader *reader, const struct json_value *value,
                        struct bytes path)
{
    const char *dot = bytes_last_of(path, '.');
    struct bytes key = path, parent = bytes_take(&key, dot ? (size_t)(dot - path.ptr) : 0);
    struct fetch_object *owner = &reader->objects[value->depth - 1];
    bytes_skip(&key, ".");

    if (bytes_is(key, "type") || json_path_ends(path, "plugins[].id")) {
        if (value->kind != JSON_STRING || *owner->type ||
            !bytes_to_string(value->text, owner->type, sizeof owner->type))
            memcpy(owner->type, "type", sizeof "type");
    } else if (bytes_is(key, "alloweddomains[]")) {
        note_domain(reader, value, path);
    } else if (ends_with_any(path, unseen)) {
        refuse_unknown(reader, value->path);
    } else if (is_tool(parent) && !bytes_ends(key, "[]") &&
               (value->kind == JSON_OBJECT || value->kind == JSON_ARRAY)) {
        read_tool_key(reader, value, key, owner);
    } else if (value->kind == JSON_STRING) {
        read_string(reader, value, path);
    }
}

static bool visit(struct strict_json *json, const struct json_value *value, struct bytes path)
{
    struct fetch_reader *reader = OWNER(json, struct fetch_reader, json);
    struct fetch_object *object = &reader->objects[value->depth];
    if (reader->refusal.code ||
        (bytes_has(path, "tools[].parameters.") && !bytes_has(path, ".parameters.alloweddomains")))
        return false;
    if (value->kind == JSON_END && is_tool(path))
        judge_tool(reader, object);
    else if (value->kind == JSON_END && json_path_ends(path, "networkpolicy"))
        judge_network_policy(reader, object);
    else if (value->kind != JSON_END && value->kind != JSON_NULL && value->depth)
        read_member(reader, value, path);

    if (value->kind != JSON_OBJECT && value->kind != JSON_ARRAY)
        return true;
    *object = (struct fetch_object){0};
    return json_path_ends(path, "tools[].parameters") || !ends_with_any(path, mere_data);
}

/* Vertex and Bedrock have colons in their paths too, for models that speak other dialects. */
static bool is_other_vendors_route(struct bytes path)
{
    strv endings = STRV(":rawPredict", ":streamRawPredict", "/invoke",
                        "/invoke-with-response-stream", "/converse", "/converse-stream");
    while (*endings && !bytes_ends(path, *endings))
        endings++;
    return *endings;
}

void fetch_reader_begin(struct fetch_reader *reader, const struct head *request)
{
    AUTO_BUF decoded = {0};
    percent_decode(request_path(request), &decoded);
    const char *path = buf_string(&decoded);
    *reader = (struct fetch_reader){
        .json.visit = visit,
        .is_gemini = (strchr(path, ':') && !is_other_vendors_route(bytes_of(path))) ||
                     strcasestr(path, "/cachedContents") || strcasestr(path, "/interactions") ||
                     strcasestr(path, "/ws/"),
        .types_its_tools = bytes_ends(bytes_of(path), "/interactions"),
        .is_search = strcasestr(path, "search"),
    };
}

bool fetch_reader_end(struct fetch_reader *reader, struct refusal *refusal)
{
    const char *flaw = strict_json_end(&reader->json);
    if (flaw)
        return refuse(refusal, REFUSAL_PROVIDER_FETCH_DENIED,
                      "What this request would have the provider fetch cannot be checked, as its "
                      "body %s.",
                      flaw);
    *refusal = reader->refusal;
    return !refusal->code;
}
