#include "proxy/content/strict_json.h"

#define MOST_KEY_BYTES (8 * KIB) /* of one object, which bounds the search for a repeated one */

static void add_folded(struct bytes text, struct buf *out)
{
    for (size_t i = 0; i < text.len; i++)
        if (!is_one_of(text.ptr[i], "_-"))
            buf_add_byte(out, to_lower(text.ptr[i]));
}

static bool is_key_byte(int c)
{
    return c >= ' ';
}

/* Some parsers end a key at a NUL, and some fold letters that are not ASCII into ones that are. A
 * key with a lone ? is long or has a dot, and so is like no key that a rule knows. */
static bool note_key(struct strict_json *reader, struct bytes key, size_t start)
{
    if (!bytes_all(key, is_key_byte) || bytes_has(key, "??"))
        return false;
    if (bytes_has(key, "?"))
        return true;

    size_t earlier = buf_len(&reader->keys) - start;
    buf_printf(&reader->keys, "\n%.*s\n", BYTES_ARG(key));
    struct bytes added = bytes_from(buf_view(&reader->keys), start);
    struct bytes others = bytes_take(&added, earlier);
    return earlier < MOST_KEY_BYTES && bytes_find(others, added) == NOT_FOUND;
}

static void enter_value(struct strict_json *reader, const struct json_value *value)
{
    size_t parent = value->depth - 1, start = reader->levels[parent].path_length;
    buf_truncate(&reader->path, start);
    add_folded(bytes_from(value->path, reader->levels[parent].raw_length), &reader->path);

    struct bytes key = bytes_from(buf_view(&reader->path), start);
    bytes_skip(&key, ".");
    if (!bytes_is(key, "[]"))
        reader->is_ambiguous |= !note_key(reader, key, reader->levels[parent].keys_start);
}

static void visit(struct json_stream *stream, const struct json_value *value)
{
    struct strict_json *reader = OWNER(stream, struct strict_json, stream);
    size_t depth = value->depth;
    if (reader->is_ambiguous || reader->skipped_depth) {
        reader->skipped_depth = depth < reader->skipped_depth ? 0 : reader->skipped_depth;
        return;
    }

    if (value->kind == JSON_END) {
        buf_truncate(&reader->path, reader->levels[depth].path_length);
        buf_truncate(&reader->keys, reader->levels[depth].keys_start);
    } else if (depth) {
        enter_value(reader, value);
    }
    bool is_wanted = reader->visit(reader, value, buf_view(&reader->path));
    if (value->kind != JSON_OBJECT && value->kind != JSON_ARRAY)
        return;
    reader->skipped_depth = is_wanted ? 0 : depth + 1;
    reader->levels[depth].raw_length = (uint32_t)value->path.len;
    reader->levels[depth].path_length = (uint32_t)buf_len(&reader->path);
    reader->levels[depth].keys_start = (uint32_t)buf_len(&reader->keys);
}

void strict_json_feed(struct strict_json *reader, struct bytes data)
{
    reader->stream.visit = visit;
    json_stream_feed(&reader->stream, data);
}

const char *strict_json_end(struct strict_json *reader)
{
    reader->stream.visit = visit;
    return !json_stream_end(&reader->stream) ? "is not strict JSON, or is nested over 200 deep"
           : reader->is_ambiguous            ? "has a key that is repeated, or is not plain ASCII"
                                             : NULL;
}

void strict_json_free(struct strict_json *reader)
{
    json_stream_free(&reader->stream);
    buf_free(&reader->path);
    buf_free(&reader->keys);
}

bool json_path_ends(struct bytes path, const char *keys)
{
    size_t length = strlen(keys);
    return bytes_ends(path, keys) && (path.len == length || path.ptr[path.len - length - 1] == '.');
}
