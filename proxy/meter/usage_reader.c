#include "proxy/meter/usage_reader.h"

/* Those up to TOTAL are counts, and the first of them are the units. */
enum meaning {
    TOOL_INPUT = UNIT_COUNT,
    THOUGHTS,
    SEARCH_CALLS,
    TOTAL,

    MODEL,
    ID,
    TIER,
    REGION,
    COST,
    PROVIDERS_COST,
    OWN_KEY,
    EVENT_TYPE,
    CHOICE,
    FINISH,
    OUTPUT_TYPE,
    SEARCH_QUERY,
    ITEM_TYPE,
};

_Static_assert(TOTAL + 1 == USAGE_FIELD_COUNT, "each count has its place");

/* A table of them ends with a NULL path. */
struct row {
    struct bytes path;
    int field;
};

/* clang-format off */
#define ROW(path, field) {{path, sizeof(path) - 1}, field}

/* The first table of each pair is for what lies in the object with the usage. */
static const struct row chat_usage[] = {
    ROW("prompt_tokens", UNIT_INPUT), ROW("prompt_tokens_details.cached_tokens", UNIT_CACHED),
    ROW("prompt_cache_hit_tokens", UNIT_CACHED), ROW("cached_tokens", UNIT_CACHED),
    ROW("prompt_tokens_details.cache_write_tokens", UNIT_WRITE),
    ROW("prompt_tokens_details.audio_tokens", UNIT_AUDIO_IN), ROW("completion_tokens", UNIT_OUTPUT),
    ROW("completion_tokens_details.audio_tokens", UNIT_AUDIO_OUT), ROW("total_tokens", TOTAL),
    ROW("server_tool_use.web_search_requests", UNIT_WEB_SEARCH), {{0}, 0},
}, chat[] = {
    ROW("model", MODEL), ROW("service_tier", TIER), ROW("choices[]", CHOICE), {{0}, 0},
}, responses_usage[] = {
    ROW("input_tokens", UNIT_INPUT), ROW("input_tokens_details.cached_tokens", UNIT_CACHED),
    ROW("input_tokens_details.cache_write_tokens", UNIT_WRITE),
    ROW("input_tokens_details.cache_write_tokens_details.ttl_12h_tokens", UNIT_LONG_WRITE),
    ROW("output_tokens", UNIT_OUTPUT), ROW("total_tokens", TOTAL), {{0}, 0},
}, responses[] = {
    ROW("type", EVENT_TYPE), ROW("model", MODEL), ROW("id", ID), ROW("service_tier", TIER),
    ROW("tool_usage.web_search.num_requests", UNIT_WEB_SEARCH), ROW("output[].type", OUTPUT_TYPE),
    ROW("item.type", ITEM_TYPE), {{0}, 0},
}, messages_usage[] = {
    ROW("input_tokens", UNIT_INPUT), ROW("cache_read_input_tokens", UNIT_CACHED),
    ROW("cache_creation_input_tokens", UNIT_WRITE),
    ROW("cache_creation.ephemeral_1h_input_tokens", UNIT_LONG_WRITE), ROW("output_tokens", UNIT_OUTPUT),
    ROW("server_tool_use.web_search_requests", UNIT_WEB_SEARCH), ROW("speed", TIER),
    ROW("inference_geo", REGION), {{0}, 0},
}, messages[] = {
    ROW("type", EVENT_TYPE), ROW("model", MODEL), ROW("content_block.type", ITEM_TYPE), {{0}, 0},
}, gemini_usage[] = {
    ROW("promptTokenCount", UNIT_INPUT), ROW("cachedContentTokenCount", UNIT_CACHED),
    ROW("toolUsePromptTokenCount", TOOL_INPUT), ROW("candidatesTokenCount", UNIT_OUTPUT),
    ROW("thoughtsTokenCount", THOUGHTS), ROW("serviceTier", TIER), {{0}, 0},
}, gemini[] = {
    ROW("modelVersion", MODEL), ROW("candidates[].finishReason", FINISH),
    ROW("candidates[].groundingMetadata.webSearchQueries[]", SEARCH_QUERY), {{0}, 0},
}, openrouter_usage[] = {
    ROW("cost", COST), ROW("is_byok", OWN_KEY),
    ROW("cost_details.upstream_inference_cost", PROVIDERS_COST), {{0}, 0},
};

static const struct {
    const char *wrapper; /* in which a stream has what a whole response has at its top */
    const char *usage_key;
    const struct row *usage, *rest;
} dialects[] = {
    [DIALECT_CHAT] = {"x_groq.", "usage.", chat_usage, chat},
    [DIALECT_EMBEDDINGS] = {"x_groq.", "usage.", chat_usage, chat},
    [DIALECT_RESPONSES] = {"response.", "usage.", responses_usage, responses},
    [DIALECT_MESSAGES] = {"message.", "usage.", messages_usage, messages},
    [DIALECT_GEMINI] = {"[].", "usageMetadata.", gemini_usage, gemini},
};
/* clang-format on */

static const struct row *find_row(const struct row *row, struct bytes path)
{
    while (row->path.ptr && !bytes_equal(row->path, path))
        row++;
    return row->path.ptr ? row : NULL;
}

/* Counts are cumulative, and some providers repeat one as zero in a later event. */
static void read_count(const struct json_value *value, uint64_t *out)
{
    uint64_t count;
    if (json_value_count(value, &count) && count)
        *out = count;
}

static void read_event_type(struct usage_reader *reader, struct bytes type)
{
    struct usage_report *report = &reader->report;
    bool ends =
        strv_has(STRV("response.completed", "response.incomplete", "response.failed"), type);
    report->has_begun |= bytes_is(type, "response.created");
    reader->document.begins_item =
        strv_has(STRV("response.output_item.added", "content_block_start"), type);
    reader->document.fails = bytes_is(type, "error");
    reader->document.concludes = ends || bytes_is(type, "message_delta");
}

static void read_field(struct usage_reader *reader, int field, const struct json_value *value)
{
    struct usage_report *report = &reader->report;
    struct bytes text = value->kind == JSON_STRING ? value->text : NO_BYTES;
    struct model_name name;
    if (field <= TOTAL)
        read_count(value, &report->main.counts[field]);
    else if ((field == MODEL || field == ID) && model_name_read(text, &name))
        *(field == ID ? &report->id : &report->main.model) = name;
    else if (field == TIER && text.len && !bytes_to_string(text, report->tier, sizeof report->tier))
        memcpy(report->tier, "unknown", sizeof "unknown");
    else if (field == REGION)
        report->is_regional = bytes_is(text, "us");
    else if (field == COST && value->kind == JSON_NUMBER)
        report->has_cost = money_parse(value->text, &report->cost);
    else if (field == PROVIDERS_COST && !money_parse(value->text, &report->providers_cost))
        report->providers_cost = 0;
    else if (field == OWN_KEY)
        report->is_own_key = value->kind == JSON_TRUE;
    else if (field == EVENT_TYPE && value->depth == 1)
        read_event_type(reader, text);
    else if (field == ITEM_TYPE)
        reader->document.is_tool_call =
            strv_has(STRV("web_search_call", "file_search_call", "mcp_call", "mcp_list_tools",
                          "server_tool_use", "mcp_tool_use"),
                     text);

    reader->document.has_choice |= field == CHOICE;
    reader->document.concludes |= field == FINISH && text.len;
    report->main.counts[SEARCH_CALLS] +=
        field == SEARCH_QUERY || (field == OUTPUT_TYPE && bytes_is(text, "web_search_call"));
    report->main.counts[UNIT_FILE_SEARCH] +=
        field == OUTPUT_TYPE && bytes_is(text, "file_search_call");
}

static void keep_extra(struct usage_report *report, const struct usage_fields *item)
{
    if (report->extra_count < MOST_EXTRA_USAGES) {
        report->extras[report->extra_count++] = *item;
        return;
    }
    for (size_t i = 0; i < USAGE_FIELD_COUNT; i++)
        report->extras[MOST_EXTRA_USAGES - 1].counts[i] += item->counts[i];
}

/* Anthropic's totals leave out the iterations that compact the context or ask an advisor. */
static void read_iteration(struct usage_reader *reader, struct bytes path,
                           const struct json_value *value)
{
    const struct row *row = bytes_skip(&path, "[].") ? find_row(messages_usage, path) : NULL;
    if (value->kind == JSON_ARRAY && !path.len)
        reader->report.extra_count = 0;
    else if (row && row->field <= TOTAL)
        read_count(value, &reader->item.counts[row->field]);
    else if (bytes_is(path, "type"))
        reader->item_counts = strv_has(STRV("compaction", "advisor_message"), value->text);
    else if (bytes_is(path, "model") && !model_name_read(value->text, &reader->item.model))
        *reader->item.model.text = '\0';
    else if (bytes_is(path, "[]") && value->kind == JSON_END && reader->item_counts)
        keep_extra(&reader->report, &reader->item);
}

static void read_modality(struct usage_reader *reader, struct bytes path,
                          const struct json_value *value, enum unit unit)
{
    if (bytes_is(path, "[].modality"))
        reader->item_counts = bytes_is(value->text, "AUDIO");
    else if (bytes_is(path, "[].tokenCount"))
        read_count(value, &reader->item.counts[unit]);
    else if (bytes_is(path, "[]") && value->kind == JSON_END && reader->item_counts)
        reader->report.main.counts[unit] = reader->item.counts[unit];
}

static void read_usage(struct usage_reader *reader, struct bytes path,
                       const struct json_value *value)
{
    const struct row *row = find_row(dialects[reader->dialect].usage, path);
    if (value->kind == JSON_OBJECT && bytes_ends(path, "[]")) {
        reader->item = (struct usage_fields){0};
        reader->item_counts = false;
    }
    reader->document.has_usage |= row && row->field <= TOTAL && value->kind == JSON_NUMBER;

    if (row || (row = find_row(openrouter_usage, path)))
        read_field(reader, row->field, value);
    else if (bytes_skip(&path, "iterations"))
        read_iteration(reader, path, value);
    else if (bytes_skip(&path, "promptTokensDetails"))
        read_modality(reader, path, value, UNIT_AUDIO_IN);
    else if (bytes_skip(&path, "candidatesTokensDetails"))
        read_modality(reader, path, value, UNIT_AUDIO_OUT);
}

static bool is_generated(const struct json_value *value)
{
    struct bytes path = value->path;
    return bytes_starts(path, "delta") || bytes_starts(path, "choices[].delta.") ||
           bytes_has(path, ".parts[].");
}

static void end_document(struct usage_reader *reader)
{
    struct usage_report *report = &reader->report;
    bool is_chat = reader->dialect == DIALECT_CHAT;
    report->has_input |= reader->document.has_usage;
    report->is_final |= reader->document.has_usage &&
                        (reader->document.concludes || (is_chat && !reader->document.has_choice));
    report->tool_calls += reader->document.begins_item && reader->document.is_tool_call;
    report->has_failed |= reader->document.fails;
    report->has_ended |= reader->document.concludes || reader->document.fails;
    memset(&reader->document, 0, sizeof reader->document);
}

static void visit(struct json_stream *stream, const struct json_value *value)
{
    struct usage_reader *reader = OWNER(stream, struct usage_reader, json);
    struct bytes path = value->path;
    bytes_skip(&path, dialects[reader->dialect].wrapper);
    const struct row *row = find_row(dialects[reader->dialect].rest, path);
    if (row)
        read_field(reader, row->field, value);
    else if (bytes_skip(&path, dialects[reader->dialect].usage_key) ||
             (reader->dialect == DIALECT_CHAT && bytes_skip(&path, "choices[].usage.")))
        read_usage(reader, path, value);
    else if (value->kind == JSON_STRING && is_generated(value) && !bytes_ends(path, ".type"))
        reader->report.generated += value->length;
    else if (value->kind == JSON_END && value->depth == 0)
        end_document(reader);
}

void usage_reader_begin(struct usage_reader *reader, enum dialect dialect)
{
    reader->json.visit = visit;
    reader->dialect = dialect;
    reader->report = (struct usage_report){0};
}

static void end_event(struct usage_reader *reader)
{
    json_stream_end(&reader->json);
    memset(&reader->document, 0, sizeof reader->document);
}

/* Not every provider labels its stream, so the first byte decides. */
void usage_reader_feed(struct usage_reader *reader, struct bytes data)
{
    if (reader->form == FORM_UNKNOWN)
        bytes_take_while(&data, is_space);
    if (reader->form == FORM_UNKNOWN && data.len)
        reader->form = is_one_of(*data.ptr, "{[") ? FORM_JSON : FORM_EVENTS;
    if (reader->form == FORM_JSON)
        json_stream_feed(&reader->json, bytes_take(&data, data.len));

    for (struct bytes piece; data.len;) {
        enum event_step step = event_stream_parse(&reader->events, &data, &piece);
        if (step == EVENT_DATA)
            json_stream_feed(&reader->json, piece);
        else if (step == EVENT_END)
            end_event(reader);
    }
}

void usage_reader_end_message(struct usage_reader *reader)
{
    end_event(reader);
    reader->form = FORM_UNKNOWN;
    reader->events = (struct event_stream){0};
}

void usage_reader_free(struct usage_reader *reader)
{
    json_stream_free(&reader->json);
}

/* Some providers leave reasoning out of the output, but not out of the total. */
void usage_count_units(enum dialect dialect, const struct usage_fields *fields,
                       uint64_t out[UNIT_COUNT])
{
    const uint64_t *counts = fields->counts;
    memcpy(out, counts, UNIT_COUNT * sizeof *out);
    out[UNIT_INPUT] +=
        dialect == DIALECT_MESSAGES ? counts[UNIT_CACHED] + counts[UNIT_WRITE] : counts[TOOL_INPUT];
    out[UNIT_OUTPUT] += counts[THOUGHTS];
    if (counts[TOTAL] > out[UNIT_INPUT] + out[UNIT_OUTPUT])
        out[dialect == DIALECT_EMBEDDINGS ? UNIT_INPUT : UNIT_OUTPUT] +=
            counts[TOTAL] - out[UNIT_INPUT] - out[UNIT_OUTPUT];
    if (!out[UNIT_WEB_SEARCH])
        out[UNIT_WEB_SEARCH] = counts[SEARCH_CALLS];
    out[UNIT_REQUEST] = 1;
}

bool usage_is_all_of(struct bytes event)
{
    struct usage_reader reader = {.form = FORM_EVENTS};
    usage_reader_begin(&reader, DIALECT_CHAT);
    if (bytes_has(event, "_tokens\""))
        usage_reader_feed(&reader, event);
    usage_reader_free(&reader);
    return reader.report.is_final;
}
