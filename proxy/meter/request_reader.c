#include "proxy/meter/request_reader.h"

#define AMBIGUOUS "a setting that bears on its cost is repeated, misspelled or of the wrong type"
#define UNSEEN    "it asks for a tool or a feature whose cost the response does not show"

enum { DEEPEST_SETTING = 5, SEARCHES_OF_A_TOOL = 10 };

enum meaning {
    MODEL,
    OTHER_MODEL,
    CAP,
    NEW_CAP,
    COPIES,
    TIER,
    STREAM,
    STREAM_OPTIONS,
    INCLUDE_USAGE,
    MESSAGE_TYPE,
    PREVIOUS,
    HELD_CONTEXT,
    TOOL_TYPE,
    SEARCH,
    UNMETERED,
    CONTAINER, /* of some of the above */
};

/* A table of them ends with a NULL path. */
struct row {
    const char *path;
    enum meaning meaning;
};

/* clang-format off */
static const struct row chat[] = {
    {"model", MODEL}, {"models[]", OTHER_MODEL}, {"max_tokens", CAP},
    {"max_completion_tokens", NEW_CAP}, {"n", COPIES}, {"best_of", COPIES}, {"service_tier", TIER},
    {"stream", STREAM}, {"stream_options", STREAM_OPTIONS},
    {"stream_options.include_usage", INCLUDE_USAGE}, {"tools[].type", TOOL_TYPE},
    {"web_search_options", SEARCH}, {"plugins[]", SEARCH}, {"preset", UNMETERED},
    {"search_parameters", UNMETERED}, {"deferred", UNMETERED}, {"image_config", UNMETERED}, {0},
}, responses[] = {
    {"model", MODEL}, {"models[]", OTHER_MODEL}, {"max_output_tokens", CAP}, {"service_tier", TIER},
    {"stream", STREAM}, {"type", MESSAGE_TYPE}, {"previous_response_id", PREVIOUS},
    {"conversation", HELD_CONTEXT}, {"tools[].type", TOOL_TYPE}, {"input[].tools[].type", TOOL_TYPE},
    {"plugins[]", SEARCH}, {"background", UNMETERED}, {"prompt", UNMETERED}, {"preset", UNMETERED},
    {"response", UNMETERED}, {0},
}, embeddings[] = {
    {"model", MODEL}, {0},
}, messages[] = {
    {"model", MODEL}, {"models[]", OTHER_MODEL}, {"fallbacks[].model", OTHER_MODEL},
    {"tools[].model", OTHER_MODEL}, {"max_tokens", CAP}, {"speed", TIER}, {"stream", STREAM},
    {"thread", HELD_CONTEXT}, {"mcp_servers[]", HELD_CONTEXT}, {"tools[].type", TOOL_TYPE},
    {"plugins[]", SEARCH}, {"container", UNMETERED}, {"preset", UNMETERED}, {0},
}, gemini[] = {
    /* Its cap may leave out thinking, so the model's own limit is used. */
    {"generationConfig", CONTAINER}, {"generationConfig.candidateCount", COPIES},
    {"serviceTier", TIER}, {"cachedContent", HELD_CONTEXT}, {"tools[].googleSearch", SEARCH},
    {"tools[].googleSearchRetrieval", SEARCH}, {"tools[].urlContext", HELD_CONTEXT},
    {"tools[].codeExecution", HELD_CONTEXT}, {"tools[].mcpServers", HELD_CONTEXT},
    {"tools[].fileSearch", UNMETERED}, {"tools[].googleMaps", UNMETERED},
    {"tools.googleSearch", UNMETERED}, {"tools.googleMaps", UNMETERED}, {0},
};

static const struct row *const tables[] = {
    [DIALECT_CHAT] = chat, [DIALECT_RESPONSES] = responses, [DIALECT_EMBEDDINGS] = embeddings,
    [DIALECT_MESSAGES] = messages, [DIALECT_GEMINI] = gemini,
};

/* By the start of their types. A provider runs those of the second kind itself. */
static const char *const clients_tools[] = {
    "function", "custom", "namespace", "local_shell", "apply_patch", "computer", "bash_",
    "text_editor_", "memory_", "tool_search", NULL,
}, *const servers_tools[] = {"web_search", "web_fetch", "file_search", "mcp", "advisor_", NULL};
/* clang-format on */

/* Some servers ignore letter case, and Google's take snake_case for camelCase. */
static bool is_alike(struct bytes path, const char *wanted)
{
    for (;; wanted++) {
        while (*wanted == '_')
            wanted++;
        while (bytes_skip(&path, "_") || bytes_skip(&path, "-"))
            ;
        int c = bytes_peek(bytes_take(&path, 1), 0);
        if (!*wanted || to_lower(c) != to_lower(*wanted))
            return !*wanted && c < 0;
    }
}

static bool starts_with_any(struct bytes text, strv starts)
{
    while (*starts && !bytes_starts(text, *starts))
        starts++;
    return *starts;
}

static bool read_name(const struct json_value *value, struct model_name *out)
{
    return value->kind == JSON_STRING && model_name_read(value->text, out);
}

static bool read_highest(const struct json_value *value, uint64_t *out)
{
    uint64_t count;
    if (!json_value_count(value, &count))
        return false;
    *out = count > *out ? count : *out;
    return true;
}

static bool read_flag(const struct json_value *value, bool *out)
{
    return (*out = value->kind == JSON_TRUE) || value->kind == JSON_FALSE;
}

static void note_search(struct request_facts *facts)
{
    facts->searches += SEARCHES_OF_A_TOOL;
}

static const char *read_tool(struct request_facts *facts, struct bytes type)
{
    if (starts_with_any(type, clients_tools))
        return NULL;
    note_search(facts);
    return starts_with_any(type, servers_tools) ? NULL : UNSEEN;
}

static const char *unless(bool is_sound)
{
    return is_sound ? NULL : AMBIGUOUS;
}

static const char *read_setting(struct request_facts *facts, enum meaning meaning,
                                const struct json_value *value)
{
    switch (meaning) {
    case MODEL:
        return unless(read_name(value, &facts->model));
    case OTHER_MODEL:
        return facts->other_count == MOST_OTHER_MODELS
                   ? "it names too many models"
                   : unless(read_name(value, &facts->others[facts->other_count++]));
    case CAP:
    case NEW_CAP:
    case COPIES:
        return unless(read_highest(value, meaning == CAP       ? &facts->cap
                                          : meaning == NEW_CAP ? &facts->new_cap
                                                               : &facts->copies));
    case TIER:
        return unless(value->kind == JSON_STRING && bytes_all(value->text, is_visible) &&
                      bytes_to_string(value->text, facts->tier, sizeof facts->tier));
    case STREAM:
    case INCLUDE_USAGE:
        return unless(
            read_flag(value, meaning == STREAM ? &facts->streams : &facts->asks_for_usage));
    case MESSAGE_TYPE:
        facts->creates_response =
            value->kind == JSON_STRING && bytes_is(value->text, "response.create");
        return NULL;
    case PREVIOUS:
        return unless(read_name(value, &facts->previous));
    case HELD_CONTEXT:
        facts->holds_context = true;
        return NULL;
    case TOOL_TYPE:
        return read_tool(facts, value->text);
    case SEARCH:
        note_search(facts);
        return NULL;
    case UNMETERED:
        return value->kind == JSON_FALSE ? NULL : UNSEEN;
    default:
        return unless(value->kind == JSON_OBJECT);
    }
}

static const char *take_row(struct request_reader *reader, size_t index,
                            const struct json_value *value)
{
    const struct row *row = &tables[reader->dialect][index];
    struct request_facts *facts = &reader->facts;
    if (row->meaning == STREAM_OPTIONS) {
        facts->options_start = value->kind == JSON_END ? facts->options_start : value->start;
        facts->options_end = value->end;
    }
    if (value->kind == JSON_END)
        return NULL;

    bool is_repeated = reader->seen >> index & 1 && !strchr(row->path, '[');
    reader->seen |= (uint64_t)1 << index;
    if (is_repeated || (reader->dialect != DIALECT_GEMINI && !bytes_is(value->path, row->path)))
        return AMBIGUOUS;
    return value->kind == JSON_NULL ? NULL : read_setting(facts, row->meaning, value);
}

/* At any depth, since each dialect nests its content in several ways. To find too many means a
 * larger reservation and estimate, so the arguments of a tool's call, which are only text, are left
 * out. */
static void note_media(struct request_facts *facts, const struct json_value *value)
{
    struct bytes key = json_value_key(value), text = value->text;
    if (key.len < 3 || !is_one_of(to_lower(*key.ptr), "fimtu") ||
        bytes_starts(value->path, "messages[].content[].input.") ||
        bytes_starts(value->path, "contents[].parts[].functionCall.args."))
        return;
    bool is_link = is_alike(key, "url") || is_alike(key, "image_url") ||
                   is_alike(key, "file_url") || is_alike(key, "file_data");
    bool is_type = is_alike(key, "media_type") || is_alike(key, "mime_type");
    bool is_small = is_type ? bytes_starts(text, "image/") || bytes_starts(text, "text/")
                            : bytes_starts(text, "data:image/");
    facts->media += (is_link || is_type) && is_small;
    facts->holds_context |= ((is_link || is_type) && !is_small) || is_alike(key, "file_id") ||
                            is_alike(key, "file_uri") ||
                            (is_alike(key, "type") && bytes_is(text, "item_reference"));
}

static const char *judge(struct request_reader *reader, const struct json_value *value)
{
    const struct row *table = tables[reader->dialect];
    if (value->depth == 0) {
        if (value->kind == JSON_END && !reader->facts.options_end)
            reader->facts.options_start = reader->facts.options_end = value->end - 1;
        return value->kind == JSON_OBJECT || value->kind == JSON_END ? NULL
                                                                     : "its body is no JSON object";
    }
    if (value->depth == 1 && bytes_has(value->path, "?"))
        return AMBIGUOUS;
    if (value->kind == JSON_STRING)
        note_media(&reader->facts, value);
    for (size_t i = 0; value->depth <= DEEPEST_SETTING && table[i].path; i++)
        if (is_alike(value->path, table[i].path))
            return take_row(reader, i, value);
    return NULL;
}

static void visit(struct json_stream *stream, const struct json_value *value)
{
    struct request_reader *reader = OWNER(stream, struct request_reader, json);
    const char *objection = judge(reader, value);
    if (!reader->facts.objection)
        reader->facts.objection = objection;
}

void request_reader_begin(struct request_reader *reader, enum dialect dialect)
{
    reader->json.visit = visit;
    reader->dialect = dialect;
    reader->facts = (struct request_facts){0};
    reader->seen = 0;
}

void request_reader_feed(struct request_reader *reader, struct bytes data)
{
    reader->facts.size += data.len;
    json_stream_feed(&reader->json, data);
}

void request_reader_end(struct request_reader *reader)
{
    if (!json_stream_end(&reader->json))
        reader->facts.objection = "its body is not strict JSON, or is nested over 200 deep";
}

void request_reader_free(struct request_reader *reader)
{
    json_stream_free(&reader->json);
}
