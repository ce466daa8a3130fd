#include "proxy/http/h1_mend.h"

#include "base/strvec.h"

#define UNCERTAIN MALFORMED("a field that says how to read its body is damaged")

/* Whether the line's letters begin like a field that decides how the body is read. Dropping one of
 * those could split the body in the wrong place, or pass a compressed key as plain text. */
static bool may_describe_body(struct bytes line)
{
    char letters[32];
    size_t count = 0;
    for (size_t i = 0; i < line.len && count < sizeof letters; i++)
        if (is_letter(bytes_peek(line, i)))
            letters[count++] = (char)to_lower(bytes_peek(line, i));

    for (strv name = STRV("contentlength", "transferencoding", "contentencoding", "grpcencoding",
                          "secwebsocketextensions");
         *name; name++)
        if (bytes_starts(bytes_at(letters, count), *name))
            return true;
    return false;
}

/* Clients disagree on whether a bare CR or a NUL ends a line. */
static struct flaw take_checked_line(struct bytes *block, struct bytes *line)
{
    *line = h1_take_line(block);
    return bytes_has(*line, "\r") || bytes_find(*line, BYTES("\0")) != NOT_FOUND
               ? MALFORMED("a field holds a bare CR or a NUL")
               : NO_FLAW;
}

static bool append(struct h1_event *event, struct bytes text)
{
    if (text.len > sizeof event->unfolded - event->unfolded_length)
        return false;
    memcpy(event->unfolded + event->unfolded_length, text.ptr, text.len);
    event->unfolded_length += text.len;
    return true;
}

/* Joins the lines that continue a field to its value, with spaces (RFC 9112 §5.2). */
static struct flaw unfold(struct bytes *block, struct h1_event *event, struct field *field)
{
    size_t start = event->unfolded_length;
    bool fits = append(event, field->value);
    for (struct bytes line; is_blank(bytes_peek(*block, 0));) {
        struct flaw flaw = take_checked_line(block, &line);
        if (flaw.kind || may_describe_body(line))
            return flaw.kind ? flaw : UNCERTAIN;
        fits = fits && append(event, BYTES(" ")) && append(event, h1_trim(line));
    }
    field->value = h1_trim(bytes_at(event->unfolded + start, event->unfolded_length - start));
    field->was_folded = true;
    return fits ? NO_FLAW : HEAD_TOO_LARGE;
}

/* Space before the colon is removed (RFC 9112 §5.1). Without a colon, the name is empty. */
static struct field split_line(struct bytes line)
{
    size_t colon = bytes_find(line, BYTES(":"));
    if (colon == NOT_FOUND || is_blank(bytes_peek(line, 0)))
        return (struct field){.name = NO_BYTES, NO_BYTES};
    return (struct field){.name = h1_trim(bytes_first(line, colon)),
                          h1_trim(bytes_from(line, colon + 1))};
}

struct flaw h1_mend_fields(struct bytes block, struct h1_event *event, struct fields *out)
{
    *out = (struct fields){event->storage, 0};
    event->unfolded_length = 0;
    for (;;) {
        struct bytes line;
        struct flaw flaw = take_checked_line(&block, &line);
        if (flaw.kind || line.len == 0)
            return flaw;

        struct field field = split_line(line);
        if (is_blank(bytes_peek(block, 0)) && (flaw = unfold(&block, event, &field)).kind)
            return flaw;
        if (field_check(&field).kind) {
            if (may_describe_body(line))
                return UNCERTAIN;
        } else if (out->count < MOST_FIELDS) {
            out->items[out->count++] = field;
        } else {
            return HEAD_TOO_LARGE;
        }
    }
}

/* Takes a list's next item into `agreed`, which starts empty. False if they contradict each other.
 */
typedef bool item_reader(struct bytes item, struct bytes *agreed);

/* RFC 9110 §8.6 */
static bool read_length(struct bytes item, struct bytes *agreed)
{
    uint64_t length, earlier;
    if (agreed->len == 0)
        *agreed = item;
    return bytes_to_number(item, 10, INT64_MAX, &length) &&
           bytes_to_number(*agreed, 10, INT64_MAX, &earlier) && length == earlier;
}

/* A server and its framework may each say `chunked`, though the body is chunked once. */
static bool read_coding(struct bytes item, struct bytes *agreed)
{
    if (!bytes_is_nocase(item, "chunked"))
        return bytes_is_nocase(item, "identity") && agreed->len == 0;
    *agreed = item;
    return true;
}

static bool find_agreement(const struct fields *fields, const char *name, item_reader *read,
                           struct bytes *agreed)
{
    *agreed = NO_BYTES;
    for (size_t i = 0; i < fields->count; i++) {
        struct bytes list = fields->items[i].value, item;
        if (!bytes_is_nocase(fields->items[i].name, name))
            continue;
        if (!list_next_item(&list, &item))
            return false;
        do {
            if (!read(item, agreed))
                return false;
        } while (list_next_item(&list, &item));
    }
    return true;
}

/* Gives the first field of that name this value, and removes the others; all, if it is empty. */
static void keep_one(struct fields *fields, const char *name, struct bytes value)
{
    size_t kept = 0;
    for (size_t i = 0; i < fields->count; i++) {
        struct field field = fields->items[i];
        bool is_named = bytes_is_nocase(field.name, name);
        if (is_named)
            field.value = bytes_take(&value, value.len);
        if (!is_named || field.value.len)
            fields->items[kept++] = field;
    }
    fields->count = kept;
}

void h1_mend_framing(struct head *head, bool allows_body)
{
    struct fields *fields = &head->fields;
    struct bytes length, coding;
    bool is_certain = find_agreement(fields, "Content-Length", read_length, &length) &&
                      find_agreement(fields, "Transfer-Encoding", read_coding, &coding) &&
                      !(length.len && coding.len);
    if (!is_certain && allows_body)
        return;
    keep_one(fields, "Content-Length", is_certain ? length : NO_BYTES);
    keep_one(fields, "Transfer-Encoding", is_certain ? coding : NO_BYTES);
}
