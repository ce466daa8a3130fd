#include "proxy/http/body_coding.h"

#include "base/buf.h"

static bool can_inflate(struct bytes coding)
{
    return bytes_is_nocase(coding, "gzip") || bytes_is_nocase(coding, "x-gzip") ||
           bytes_is_nocase(coding, "deflate");
}

/* What is left is never longer than what was there, so it is written over it. */
static void narrow_codings(struct field *field)
{
    AUTO_BUF kept = {0};
    bool narrowed = false;
    for (struct bytes list = field->value, item; list_next_item(&list, &item);) {
        struct bytes rest = item, coding = bytes_trim(bytes_cut(&rest, ';'));
        if (!can_inflate(coding) && !bytes_is_nocase(coding, "identity")) {
            narrowed = true;
            continue;
        }
        if (buf_len(&kept))
            buf_add_text(&kept, bytes_has(field->value, ", ") ? ", " : ",");
        buf_add(&kept, item);
    }

    struct bytes value = buf_view(&kept);
    if (narrowed && value.len && value.len <= field->value.len)
        field->value = bytes_at(memcpy((char *)field->value.ptr, value.ptr, value.len), value.len);
    else if (narrowed)
        field->value = BYTES("identity");
}

void body_narrow_request(struct head *request)
{
    for (size_t i = 0; i < request->fields.count; i++) {
        struct field *field = &request->fields.items[i];
        if (field->kind == FIELD_ACCEPT_ENCODING)
            narrow_codings(field);
        else if (field->kind == FIELD_GRPC_ACCEPT_ENCODING)
            field->value = BYTES("identity");
        else if (field->kind == FIELD_WEBSOCKET_EXTENSIONS)
            field->kind = FIELD_DROPPED;
    }
}

/* How many codings the fields of a kind list, and the last of them. */
static size_t count_codings(const struct fields *fields, enum field_kind kind, struct bytes *last)
{
    size_t count = 0;
    for (size_t i = 0; i < fields->count; i++) {
        struct bytes list = fields->items[i].value, item;
        while (fields->items[i].kind == kind && list_next_item(&list, &item))
            if (!bytes_is_nocase(item, "identity")) {
                *last = item;
                count++;
            }
    }
    return count;
}

enum body_coding body_coding_of(const struct head *response)
{
    const struct fields *fields = &response->fields;
    struct bytes coding = NO_BYTES;
    if (response->status == 101)
        return count_codings(fields, FIELD_WEBSOCKET_EXTENSIONS, &coding) ? CODING_UNKNOWN
                                                                          : CODING_WEBSOCKET;
    if (response->is_whole)
        return CODING_NONE;

    size_t of_messages = count_codings(fields, FIELD_GRPC_ENCODING, &coding);
    size_t count = of_messages + count_codings(fields, FIELD_CONTENT_ENCODING, &coding);
    if (count == 0)
        return CODING_NONE;
    if (count > 1 || !can_inflate(coding))
        return CODING_UNKNOWN;
    return of_messages ? CODING_GRPC : CODING_DEFLATE;
}
