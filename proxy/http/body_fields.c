#include <stdlib.h>

#include "base/encoding.h"
#include "base/strvec.h"
#include "proxy/http/body_reader.h"

enum { STEPS_BETWEEN_PAUSES = 16 };

/* Decodes a step's worth, which does not end in the middle of an escape. */
static void unescape_form(struct bytes *text, struct buf *out)
{
    size_t length = bytes_peek(*text, STEP_SIZE - 1) == '%'   ? STEP_SIZE - 1
                    : bytes_peek(*text, STEP_SIZE - 2) == '%' ? STEP_SIZE - 2
                                                              : STEP_SIZE;
    percent_decode(bytes_take(text, length), out);
}

/* True once all of `text` is decoded. Without an escape in it, nothing is copied. */
static bool decode(enum body_syntax syntax, struct bytes *text, struct buf *space,
                   struct bytes *out)
{
    if (text->len == 0)
        return true;
    if (buf_len(space) == 0 && !bytes_has(*text, syntax == SYNTAX_JSON ? "\\" : "%")) {
        *out = bytes_take(text, text->len);
        return true;
    }
    buf_reserve(space, text->len);
    (syntax == SYNTAX_JSON ? body_unescape_json : unescape_form)(text, space);
    *out = buf_view(space);
    return text->len == 0;
}

static enum body_reading visit_field(struct body_reader *reader)
{
    struct body_field *field = &reader->field;
    if (!decode(field->syntax, &reader->encoded_name, &reader->name, &field->name) ||
        !decode(field->syntax, &reader->encoded_value, &reader->value, &field->value))
        return BODY_UNFINISHED;
    field->is_ambiguous |= reader->is_in_doubt;
    return reader->visit(reader->owner, field) ? go_to(reader, reader->after_field) : BODY_STOPPED;
}

enum body_reading body_found_field(struct body_reader *reader, body_step *next)
{
    buf_clear(&reader->name);
    buf_clear(&reader->value);
    reader->after_field = next;
    return go_to(reader, visit_field);
}

static bool is_pair_byte(int c)
{
    return c != '&' && c != ';';
}

static enum body_reading read_pair(struct body_reader *reader)
{
    if (!skip_all(reader, is_pair_byte))
        return BODY_UNFINISHED;

    struct bytes raw = since_mark(reader);
    bool before_semicolon = bytes_is(bytes_take(&reader->rest, 1), ";");
    reader->encoded_name = bytes_cut(&raw, '=');
    reader->encoded_value = raw;
    reader->field = (struct body_field){SYNTAX_FORM, NO_BYTES, NO_BYTES, raw,
                                        reader->after_semicolon || before_semicolon};
    reader->after_semicolon = before_semicolon;
    return body_found_field(reader, body_read_form);
}

enum body_reading body_read_form(struct body_reader *reader)
{
    return reader->rest.len ? go_to(reader, read_pair) : BODY_READ;
}

static bool type_is(struct bytes content_type, const char *start)
{
    return bytes_skip_nocase(&content_type, start);
}

static bool is_json(struct bytes content_type)
{
    struct bytes type = bytes_trim(bytes_take_until(&content_type, ";,"));
    return type.len >= 5 && (bytes_is_nocase(bytes_from(type, type.len - 5), "/json") ||
                             bytes_is_nocase(bytes_from(type, type.len - 5), "+json"));
}

static bool is_form(struct bytes content_type)
{
    return content_type.len == 0 || type_is(content_type, "application/x-www-form-urlencoded");
}

/* Some servers read this as a form too. */
static bool is_text(struct bytes content_type)
{
    return type_is(content_type, "text/plain");
}

bool body_may_have_fields(struct bytes content_type)
{
    return is_json(content_type) || is_form(content_type) || type_is(content_type, "multipart/") ||
           is_text(content_type);
}

static bool starts_like_json(struct bytes text)
{
    return text.len == 0 ||
           (bytes_find(bytes_first(text, 4), BYTES("\0")) == NOT_FOUND &&
            (is_alnum(bytes_peek(text, 0)) || is_one_of(bytes_peek(text, 0), "[\"-")));
}

/* In another, such as UTF-7, a server would find quotes and separators where we see none. */
static bool has_plain_charset(struct bytes content_type)
{
    struct bytes charset = NO_BYTES;
    enum presence presence = body_find_parameter(content_type, "charset", &charset);
    for (strv plain = STRV("utf-8", "utf8", "us-ascii", "iso-8859-1"); *plain; plain++)
        if (presence == PRESENT && bytes_is_nocase(charset, *plain))
            return true;
    return presence == ABSENT;
}

static enum body_reading choose_by_content(struct body_reader *reader)
{
    struct bytes type = reader->content_type;
    if (!skip_all(reader, is_space))
        return BODY_UNFINISHED;

    /* `curl -d` labels JSON as a form, and many servers read it as JSON all the same. With an = in
     * it, it is both, and no field of either reading is sure to be one. */
    if (bytes_skip(&reader->rest, "{")) {
        reader->is_in_doubt = !is_json(type) && bytes_has(reader->body, "=");
        return go_to(reader, body_read_object);
    }
    if (is_json(type))
        return starts_like_json(reader->rest) ? BODY_READ : BODY_MALFORMED;

    reader->is_in_doubt = !is_form(type);
    reader->rest = reader->body;
    return go_to(reader, body_read_form);
}

static enum body_reading choose_by_type(struct body_reader *reader)
{
    if (!has_plain_charset(reader->content_type))
        return BODY_MALFORMED;
    if (type_is(reader->content_type, "multipart/"))
        return go_to(reader, body_read_multipart);
    bytes_skip(&reader->rest, "\xef\xbb\xbf");
    return go_to(reader, choose_by_content);
}

struct body_reader *body_reader_new(struct bytes content_type, struct bytes body,
                                    body_visitor *visit, void *owner)
{
    struct body_reader *reader = NEW(struct body_reader);
    *reader = (struct body_reader){content_type, body, body, choose_by_type, .visit = visit, owner};
    return reader;
}

enum body_reading body_reader_run(struct body_reader *reader, bool (*must_pause)(void))
{
    for (size_t steps = 1;; steps++) {
        enum body_reading reading = reader->step(reader);
        if (reading != BODY_UNFINISHED ||
            (must_pause && steps % STEPS_BETWEEN_PAUSES == 0 && must_pause()))
            return reading;
    }
}

void body_reader_free(struct body_reader *reader)
{
    if (!reader)
        return;
    buf_free(&reader->name);
    buf_free(&reader->value);
    buf_free(&reader->delimiter);
    free(reader);
}

static enum body_reading read_all(struct body_reader *reader)
{
    enum body_reading reading = body_reader_run(reader, NULL);
    body_reader_free(reader);
    return reading;
}

enum body_reading body_visit_fields(struct bytes content_type, struct bytes body,
                                    body_visitor *visit, void *owner)
{
    return read_all(body_reader_new(content_type, body, visit, owner));
}

enum body_reading form_visit_fields(struct bytes form, body_visitor *visit, void *owner)
{
    struct body_reader *reader = body_reader_new(NO_BYTES, form, visit, owner);
    go_to(reader, body_read_form);
    return read_all(reader);
}
