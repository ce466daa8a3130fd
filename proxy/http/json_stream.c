#include "proxy/http/json_stream.h"

#include "base/search.h"

enum state {
    WANTS_VALUE,
    WANTS_FIRST_ITEM,
    WANTS_FIRST_KEY,
    WANTS_KEY,
    WANTS_COLON,
    WANTS_COMMA,
    IN_STRING,
    IN_ESCAPE,
    IN_CODE_POINT,
    IN_WORD, /* a number, true, false or null */
    WHOLE,
    BROKEN,
};

#define LARGEST_COUNT ((uint64_t)1 << 40)

static struct bytes text_of(const struct json_stream *stream)
{
    return bytes_at(stream->text, size_min(stream->length, sizeof stream->text));
}

static void keep(struct json_stream *stream, struct bytes data)
{
    if (stream->length < sizeof stream->text && data.len)
        memcpy(stream->text + stream->length, data.ptr,
               size_min(data.len, sizeof stream->text - stream->length));
    stream->length += data.len;
}

static void show(struct json_stream *stream, enum json_kind kind)
{
    struct json_value value = {
        kind,           stream->depth, buf_view(&stream->path), text_of(stream),
        stream->length, stream->start, stream->offset};
    stream->visit(stream, &value);
}

static enum state end_value(struct json_stream *stream, enum json_kind kind)
{
    show(stream, kind);
    return stream->depth ? WANTS_COMMA : WHOLE;
}

static void leave_key(struct json_stream *stream)
{
    stream->path.end = stream->path.start + stream->levels[stream->depth - 1].path_length;
}

static enum state open_container(struct json_stream *stream, bool is_array)
{
    if (stream->depth == JSON_MOST_DEPTH)
        return BROKEN;
    show(stream, is_array ? JSON_ARRAY : JSON_OBJECT);
    stream->levels[stream->depth].path_length = buf_len(&stream->path) & 0x7fff;
    stream->levels[stream->depth++].is_array = is_array;
    if (is_array)
        buf_add(&stream->path, BYTES("[]"));
    return is_array ? WANTS_FIRST_ITEM : WANTS_FIRST_KEY;
}

static enum state close_container(struct json_stream *stream, int c)
{
    if (c != (stream->levels[stream->depth - 1].is_array ? ']' : '}'))
        return BROKEN;
    leave_key(stream);
    stream->depth--;
    stream->length = 0;
    return end_value(stream, JSON_END);
}

static enum state end_key(struct json_stream *stream)
{
    struct bytes key = bytes_first(text_of(stream), JSON_LONGEST_KEY);
    leave_key(stream);
    if (stream->depth > 1)
        buf_add_byte(&stream->path, '.');
    char *out = buf_reserve(&stream->path, key.len + 1);
    for (size_t i = 0; i < key.len; i++)
        out[i] =
            (char)(bytes_peek(key, i) >= 0x80 || is_one_of(key.ptr[i], ".[]") ? '?' : key.ptr[i]);
    out[key.len] = '?';
    buf_commit(&stream->path, key.len + (stream->length > key.len || !key.len));
    return WANTS_COLON;
}

static bool is_number(struct bytes text)
{
    bytes_skip(&text, "-");
    if (!bytes_skip(&text, "0") && !bytes_take_while(&text, is_digit).len)
        return false;
    if (bytes_skip(&text, ".") && !bytes_take_while(&text, is_digit).len)
        return false;
    if (!bytes_skip(&text, "e") && !bytes_skip(&text, "E"))
        return text.len == 0;
    bytes_take(&text, is_one_of(bytes_peek(text, 0), "+-"));
    return text.len && bytes_all(text, is_digit);
}

static enum state end_word(struct json_stream *stream)
{
    struct bytes word = text_of(stream);
    enum json_kind kind = bytes_is(word, "null")    ? JSON_NULL
                          : bytes_is(word, "true")  ? JSON_TRUE
                          : bytes_is(word, "false") ? JSON_FALSE
                                                    : JSON_NUMBER;
    return kind == JSON_NUMBER && (word.len < stream->length || !is_number(word))
               ? BROKEN
               : end_value(stream, kind);
}

static bool is_word_byte(int c)
{
    return is_alnum(c) || is_one_of(c, "+-.");
}

static enum state begin_value(struct json_stream *stream, int c)
{
    stream->start = stream->offset - 1;
    stream->length = 0;
    stream->in_key = false;
    if (c == '"')
        return IN_STRING;
    if (c == '{' || c == '[')
        return open_container(stream, c == '[');
    keep(stream, bytes_at(&(char){(char)c}, 1));
    return is_word_byte(c) ? IN_WORD : BROKEN;
}

static enum state begin_key(struct json_stream *stream, int c)
{
    stream->length = 0;
    stream->in_key = true;
    return c == '"' ? IN_STRING : BROKEN;
}

static enum state take_structure(struct json_stream *stream, int c)
{
    switch (stream->state) {
    case WANTS_FIRST_ITEM:
        return c == ']' ? close_container(stream, c) : begin_value(stream, c);
    case WANTS_VALUE:
        return begin_value(stream, c);
    case WANTS_FIRST_KEY:
        return c == '}' ? close_container(stream, c) : begin_key(stream, c);
    case WANTS_KEY:
        return begin_key(stream, c);
    case WANTS_COLON:
        return c == ':' ? WANTS_VALUE : BROKEN;
    case WANTS_COMMA:
        if (c != ',')
            return close_container(stream, c);
        return stream->levels[stream->depth - 1].is_array ? WANTS_VALUE : WANTS_KEY;
    default:
        return BROKEN;
    }
}

static enum state take_escape(struct json_stream *stream, int c)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = c ? strchr(letters, c) : NULL;
    stream->digits_left = 4;
    if (letter)
        keep(stream, bytes_at(&meanings[letter - letters], 1));
    return letter ? IN_STRING : c == 'u' ? IN_CODE_POINT : BROKEN;
}

/* A surrogate is written as if it were a character, and replaced if its other half follows. */
static void keep_code_point(struct json_stream *stream, uint32_t point)
{
    uint32_t high = stream->code_point >> 16;
    if (high >> 10 == 0xd800 >> 10 && point >> 10 == 0xdc00 >> 10 &&
        stream->escape_end == stream->offset - 6) {
        stream->length -= 3;
        point = 0x10000 + ((high & 0x3ff) << 10 | (point & 0x3ff));
    }
    stream->escape_end = stream->offset;

    char utf8[4];
    size_t size = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, point >>= 6)
        utf8[i] = (char)(0x80 | (point & 0x3f));
    utf8[0] = (char)(size == 1 ? point : (0xf00U >> size | point) & 0xff);
    keep(stream, bytes_at(utf8, size));
}

static enum state take_hex_digit(struct json_stream *stream, int c)
{
    if (!is_hex(c))
        return BROKEN;
    stream->code_point =
        stream->code_point << 4 | (uint32_t)(is_digit(c) ? c - '0' : to_lower(c) - 'a' + 10);
    if (--stream->digits_left)
        return IN_CODE_POINT;
    keep_code_point(stream, stream->code_point & 0xffff);
    return IN_STRING;
}

static struct bytes take(struct json_stream *stream, struct bytes *in, size_t count)
{
    struct bytes taken = bytes_take(in, count);
    stream->offset += taken.len;
    return taken;
}

static enum state take_string(struct json_stream *stream, struct bytes *in)
{
    keep(stream, take(stream, in, search_json_plain(*in)));
    int c = bytes_peek(take(stream, in, 1), 0);
    if (c == '"')
        return stream->in_key ? end_key(stream) : end_value(stream, JSON_STRING);
    return c < 0 ? IN_STRING : c == '\\' ? IN_ESCAPE : BROKEN;
}

static enum state take_word(struct json_stream *stream, struct bytes *in)
{
    struct bytes rest = *in;
    keep(stream, take(stream, in, bytes_take_while(&rest, is_word_byte).len));
    return in->len ? end_word(stream) : IN_WORD;
}

static enum state step(struct json_stream *stream, struct bytes *in)
{
    if (stream->state == IN_STRING)
        return take_string(stream, in);
    if (stream->state == IN_WORD)
        return take_word(stream, in);

    int c = bytes_peek(take(stream, in, 1), 0);
    if (stream->state == IN_ESCAPE)
        return take_escape(stream, c);
    if (stream->state == IN_CODE_POINT)
        return take_hex_digit(stream, c);
    return is_one_of(c, " \n\r\t") ? stream->state : take_structure(stream, c);
}

bool json_stream_feed(struct json_stream *stream, struct bytes in)
{
    while (in.len && stream->state != BROKEN)
        stream->state = (unsigned char)step(stream, &in);
    return stream->state != BROKEN;
}

bool json_stream_is_whole(const struct json_stream *stream)
{
    return stream->state == WHOLE;
}

bool json_stream_end(struct json_stream *stream)
{
    bool is_whole = stream->state == WHOLE ||
                    (stream->state == IN_WORD && !stream->depth && end_word(stream) == WHOLE);
    stream->state = WANTS_VALUE;
    stream->depth = stream->offset = stream->code_point = 0;
    buf_clear(&stream->path);
    return is_whole;
}

void json_stream_free(struct json_stream *stream)
{
    buf_free(&stream->path);
}

struct bytes json_value_key(const struct json_value *value)
{
    size_t start = value->path.len;
    while (start && value->path.ptr[start - 1] != '.')
        start--;
    return bytes_from(value->path, start);
}

bool json_value_count(const struct json_value *value, uint64_t *out)
{
    return value->kind == JSON_NUMBER && bytes_to_number(value->text, 10, LARGEST_COUNT, out);
}
