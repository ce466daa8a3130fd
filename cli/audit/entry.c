/* Building a JSON tree is most of what reading a record would cost. So a line that has the fields
 * in the order in which we write them, and no escapes, is read in place. Any other goes to cJSON.
 */
#include "cli/audit/entry.h"

enum type { TEXT, NUMBER, FLAG, MONEY };

// clang-format off
#define FIELD(name, member, type) {name, sizeof(name) - 1, type, offsetof(struct audit_entry, member)}
// clang-format on

static const struct entry_field {
    const char *name;
    size_t length;
    enum type type;
    size_t offset;
} entry_fields[] = {
    FIELD("time", time_text, TEXT),
    FIELD("sandbox", sandbox, TEXT),
    FIELD("method", method, TEXT),
    FIELD("host", host, TEXT),
    FIELD("port", port, NUMBER),
    FIELD("path", path, TEXT),
    FIELD("status", status, NUMBER),
    FIELD("decision", decision, TEXT),
    FIELD("code", code, TEXT),
    FIELD("credential", credential, TEXT),
    FIELD("bytes_up", bytes_up, NUMBER),
    FIELD("bytes_down", bytes_down, NUMBER),
    FIELD("ms", ms, NUMBER),
    FIELD("complete", complete, FLAG),
    FIELD("scrubbed", scrubbed, FLAG),

    /* Only a record of a metered request has these. */
    FIELD("model", model, TEXT),
    FIELD("input_tokens", input_tokens, NUMBER),
    FIELD("output_tokens", output_tokens, NUMBER),
    FIELD("usd", cost, MONEY),
    FIELD("estimated", estimated, FLAG),

    /* And only the supervisor's own records these. */
    FIELD("approval", approval, TEXT),
    FIELD("address", address, TEXT),
    FIELD("note", note, TEXT),
};

/* The line is our own copy, so the closing quote can become the text's end. */
static bool read_text(struct bytes *in, const char **out)
{
    if (!bytes_skip(in, "\""))
        return bytes_skip(in, "null");
    struct bytes text = bytes_take(in, bytes_find(*in, BYTES("\"")));
    if (!bytes_skip(in, "\""))
        return false;
    ((char *)text.ptr)[text.len] = '\0';
    *out = text.ptr;
    return true;
}

static bool read_number(struct bytes *in, int64_t *out)
{
    enum { MOST_DIGITS = 15 }; /* which a double holds exactly, so that cJSON reads the same */
    struct bytes digits = bytes_take_while(in, is_digit);
    for (size_t i = 0; i < size_min(digits.len, MOST_DIGITS); i++)
        *out = *out * 10 + (bytes_peek(digits, i) - '0');
    return digits.len && digits.len <= MOST_DIGITS;
}

static bool read_field(struct bytes *in, const struct entry_field *field, void *member)
{
    bytes_take_while(in, is_blank);
    if (!bytes_skip(in, "\"") ||
        !bytes_equal(bytes_take(in, field->length), bytes_at(field->name, field->length)) ||
        !bytes_skip(in, "\":"))
        return false;

    bytes_take_while(in, is_blank);
    if (field->type == FLAG)
        return (*(bool *)member = bytes_skip(in, "true")) || bytes_skip(in, "false");
    if (field->type == MONEY)
        return bytes_skip(in, "null") ? (*(money *)member = -1)
                                      : money_parse(bytes_take_until(in, ","), member);
    return field->type == TEXT ? read_text(in, member) : read_number(in, member);
}

static bool read_in_place(struct audit_parser *parser, struct bytes line, struct audit_entry *out)
{
    buf_clear(&parser->copy);
    buf_add(&parser->copy, line);
    struct bytes in = buf_view(&parser->copy);
    if (bytes_has(in, "\\") || !bytes_skip(&in, "{"))
        return false;

    for (size_t i = 0; i < COUNT(entry_fields) && !bytes_is(in, "}"); i++)
        if ((i && !bytes_skip(&in, ",")) ||
            !read_field(&in, &entry_fields[i], (char *)out + entry_fields[i].offset))
            return false;
    return bytes_is(in, "}");
}

static bool read_tree(struct audit_parser *parser, struct bytes line, struct audit_entry *out)
{
    json_release(&parser->tree);
    parser->tree = json_parse(line);
    for (const struct entry_field *field = entry_fields; field < entry_fields + COUNT(entry_fields);
         field++) {
        void *member = (char *)out + field->offset;
        if (field->type == TEXT)
            *(const char **)member = json_text(parser->tree, field->name);
        else if (field->type == NUMBER)
            *(int64_t *)member = json_number(parser->tree, field->name);
        else if (field->type == MONEY)
            *(money *)member = cJSON_IsNull(json_get(parser->tree, field->name))
                                   ? -1
                                   : json_money(parser->tree, field->name);
        else
            *(bool *)member = json_flag(parser->tree, field->name);
    }
    return cJSON_IsObject(parser->tree);
}

/* Neighbouring records share their minute, so the calendar is consulted once for all of them. */
static millis read_time(struct audit_parser *parser, struct bytes text)
{
    struct bytes rest = text, minute = bytes_take(&rest, strlen("2030-01-31T14:00:"));
    uint64_t seconds, thousandths;
    millis time;
    if (!bytes_to_number(bytes_take(&rest, 2), 10, 59, &seconds) || !bytes_skip(&rest, ".") ||
        !bytes_to_number(bytes_take(&rest, 3), 10, 999, &thousandths) || !bytes_is(rest, "Z"))
        return clock_parse(text, &time) ? time : 0;

    if (memcmp(parser->minute, minute.ptr, minute.len) != 0) {
        memcpy(parser->minute, minute.ptr, minute.len);
        memcpy(parser->minute + minute.len, "00Z", sizeof "00Z");
        parser->minute_time = clock_parse(bytes_of(parser->minute), &time) ? time : 0;
    }
    return parser->minute_time ? parser->minute_time + SECONDS(seconds) + (millis)thousandths : 0;
}

bool audit_parse(struct audit_parser *parser, struct bytes line, struct audit_entry *out)
{
    *out = (struct audit_entry){.line = line};
    if (!read_in_place(parser, line, out) && !read_tree(parser, line, out))
        return false;
    out->time = read_time(parser, bytes_of(out->time_text));
    return true;
}

void audit_parser_free(struct audit_parser *parser)
{
    buf_free(&parser->copy);
    json_release(&parser->tree);
}
