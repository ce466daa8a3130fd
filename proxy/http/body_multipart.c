/* The parts of a multipart body (RFC 7578). */
#include "proxy/http/body_reader.h"

#define LARGEST_PART_HEAD (16 * KIB)

enum presence body_find_parameter(struct bytes header, const char *wanted, struct bytes *out)
{
    size_t count = 0;
    for (bytes_cut(&header, ';'); header.len; bytes_cut(&header, ';')) {
        struct bytes name = bytes_trim(bytes_take_until(&header, "=;"));
        bytes_skip(&header, "=");
        bytes_take_while(&header, is_blank);
        struct bytes value = bytes_skip(&header, "\"") ? bytes_cut(&header, '"')
                                                       : bytes_trim(bytes_take_until(&header, ";"));
        if (!bytes_skip_nocase(&name, wanted) || (name.len && !bytes_starts(name, "*")))
            continue;
        count += name.len || bytes_has(value, "\\") ? 2 : 1;
        *out = value;
    }
    return count > 1 ? DISPUTED : count ? PRESENT : ABSENT;
}

static bool read_part(struct bytes part, struct body_field *field)
{
    size_t names_seen = 0;
    struct bytes allowed = bytes_first(part, LARGEST_PART_HEAD), head = allowed, file_name;
    while (!bytes_skip(&head, "\r\n")) {
        struct bytes line = bytes_take_until(&head, "\r\n");
        if (!bytes_skip(&head, "\r\n") || is_blank(bytes_peek(line, 0)))
            return false;
        if (!bytes_is_nocase(bytes_trim(bytes_cut(&line, ':')), "Content-Disposition"))
            continue;
        names_seen += body_find_parameter(line, "name", &field->name) == PRESENT ? 1 : 2;
        field->is_ambiguous = body_find_parameter(line, "filename", &file_name) != ABSENT;
    }
    field->value = field->raw = bytes_from(part, allowed.len - head.len);
    return names_seen == 1;
}

/* Consumes a step's worth of what comes before the delimiter. True at it, or at the body's end. It
 * may stand nowhere else, not even where a strict server would pass over it. */
static bool skip_to_delimiter(struct body_reader *reader)
{
    struct bytes delimiter = buf_view(&reader->delimiter);
    size_t step = size_max(STEP_SIZE, delimiter.len);
    size_t found = bytes_find(bytes_first(reader->rest, step + delimiter.len), delimiter);
    bytes_take(&reader->rest, size_min(found, step));
    return found != NOT_FOUND || reader->rest.len == 0;
}

static body_step read_delimiter;

static enum body_reading find_part(struct body_reader *reader)
{
    if (!skip_to_delimiter(reader))
        return BODY_UNFINISHED;
    struct bytes part = since_mark(reader);
    reader->field = (struct body_field){.syntax = SYNTAX_MULTIPART};
    if (!bytes_skip(&part, "\r\n") || !bytes_ends(part, "\r\n") ||
        !read_part(bytes_first(part, part.len - 2), &reader->field))
        return BODY_MALFORMED;
    return body_found_field(reader, read_delimiter);
}

static enum body_reading read_end(struct body_reader *reader)
{
    if (!skip_all(reader, is_space))
        return BODY_UNFINISHED;
    return reader->rest.len ? BODY_MALFORMED : BODY_READ;
}

static enum body_reading read_delimiter(struct body_reader *reader)
{
    if (!skip_to_delimiter(reader))
        return BODY_UNFINISHED;
    if (bytes_take(&reader->rest, buf_len(&reader->delimiter)).len == 0)
        return BODY_MALFORMED;
    return go_to(reader, bytes_skip(&reader->rest, "--") ? read_end : find_part);
}

enum body_reading body_read_multipart(struct body_reader *reader)
{
    struct bytes boundary = NO_BYTES;
    if (body_find_parameter(reader->content_type, "boundary", &boundary) != PRESENT ||
        boundary.len == 0)
        return BODY_MALFORMED;
    buf_printf(&reader->delimiter, "--%.*s", BYTES_ARG(boundary));
    return go_to(reader, read_delimiter);
}
