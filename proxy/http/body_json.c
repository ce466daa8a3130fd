/* The members of a JSON object. Comments and single quotes, with which a lenient server would see
 * other fields than we do, are not accepted. */
#include "base/encoding.h"
#include "proxy/http/body_reader.h"

void body_unescape_json(struct bytes *text, struct buf *out)
{
    static const char written[] = "bfnrt", meant[] = "\b\f\n\r\t";
    for (size_t left = text->len - size_min(text->len, STEP_SIZE); text->len > left;) {
        struct bytes some = bytes_first(*text, text->len - left);
        buf_add(out, bytes_take(text, bytes_take_until(&some, "\\").len));
        if (!bytes_skip(text, "\\"))
            continue;

        int c = bytes_peek(bytes_take(text, 1), 0);
        uint64_t unit;
        if (c == 'u' && bytes_to_number(bytes_take(text, 4), 16, 0xffff, &unit))
            utf8_encode((uint32_t)unit, out);
        else
            buf_add_byte(out, is_one_of(c, written) ? meant[strchr(written, c) - written] : c);
    }
}

/* Consumes a step's worth of a string's inside. True at its closing quote, or at the body's end. */
static bool skip_text(struct bytes *in)
{
    size_t length = 0;
    while (length < size_min(in->len, STEP_SIZE) && bytes_peek(*in, length) != '"')
        length += bytes_peek(*in, length) == '\\' ? 2 : 1;
    bytes_take(in, length);
    return in->len == 0 || bytes_starts(*in, "\"");
}

/* Goes to `next` once it has consumed any space and then the punctuation. */
static enum body_reading expect(struct body_reader *reader, const char *punctuation,
                                body_step *next)
{
    if (!skip_all(reader, is_space))
        return BODY_UNFINISHED;
    return bytes_skip(&reader->rest, punctuation) ? go_to(reader, next) : BODY_MALFORMED;
}

static enum body_reading read_text_value(struct body_reader *reader)
{
    if (!skip_text(&reader->rest))
        return BODY_UNFINISHED;
    reader->encoded_value = reader->field.raw = since_mark(reader);
    return bytes_skip(&reader->rest, "\"") ? body_found_field(reader, body_read_object)
                                           : BODY_MALFORMED;
}

static enum body_reading end_other_value(struct body_reader *reader)
{
    struct body_field *field = &reader->field;
    field->raw = bytes_trim(since_mark(reader));
    field->value = bytes_is(field->raw, "null") ? NO_BYTES : field->raw;
    return field->raw.len ? body_found_field(reader, body_read_object) : BODY_MALFORMED;
}

static bool is_bare_byte(int c)
{
    return is_alnum(c) || is_space(c) || is_one_of(c, "+-.:");
}

/* A value that is not a string. Only its nesting matters here. */
static enum body_reading read_other_value(struct body_reader *reader)
{
    struct bytes *in = &reader->rest;
    if (!(reader->is_in_text ? skip_text(in) : skip_all(reader, is_bare_byte)))
        return BODY_UNFINISHED;

    int c = bytes_peek(*in, 0);
    if (reader->depth == 0 && is_one_of(c, ",}"))
        return end_other_value(reader);
    if (!is_one_of(c, reader->depth ? "\"{[,]}" : "{["))
        return BODY_MALFORMED;
    reader->is_in_text ^= c == '"';
    reader->depth = reader->depth + is_one_of(c, "{[") - is_one_of(c, "]}");
    bytes_take(in, 1);
    return BODY_UNFINISHED;
}

static enum body_reading begin_value(struct body_reader *reader)
{
    if (!skip_all(reader, is_space))
        return BODY_UNFINISHED;
    return go_to(reader, bytes_skip(&reader->rest, "\"") ? read_text_value : read_other_value);
}

static enum body_reading read_colon(struct body_reader *reader)
{
    return expect(reader, ":", begin_value);
}

static enum body_reading read_name(struct body_reader *reader)
{
    if (!skip_text(&reader->rest))
        return BODY_UNFINISHED;
    reader->field = (struct body_field){SYNTAX_JSON, .name = NO_BYTES, .value = NO_BYTES};
    reader->encoded_name = since_mark(reader);
    return expect(reader, "\"", read_colon);
}

static enum body_reading begin_name(struct body_reader *reader)
{
    return expect(reader, "\"", read_name);
}

/* An object that is in doubt is a form too. */
static enum body_reading read_end(struct body_reader *reader)
{
    if (!skip_all(reader, is_space))
        return BODY_UNFINISHED;
    if (reader->rest.len)
        return BODY_MALFORMED;
    reader->rest = reader->body;
    return reader->is_in_doubt ? go_to(reader, body_read_form) : BODY_READ;
}

enum body_reading body_read_object(struct body_reader *reader)
{
    if (!skip_all(reader, is_space))
        return BODY_UNFINISHED;
    if (bytes_skip(&reader->rest, "}"))
        return go_to(reader, read_end);
    if (reader->has_members)
        return expect(reader, ",", begin_name);
    reader->has_members = true;
    return go_to(reader, begin_name);
}
