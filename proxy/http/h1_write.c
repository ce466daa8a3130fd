#include "proxy/http/h1.h"

static void write_name(struct bytes name, struct buf *out)
{
    buf_add(out, name);
    buf_add(out, BYTES(": "));
}

static void write_field(struct bytes name, struct bytes value, struct buf *out)
{
    write_name(name, out);
    buf_add(out, value);
    buf_add(out, BYTES("\r\n"));
}

static void write_length(struct bytes name, uint64_t length, struct buf *out)
{
    write_name(name, out);
    buf_add_digits(out, 10, length);
    buf_add(out, BYTES("\r\n"));
}

static void write_upgrade(const struct field *field, struct buf *out)
{
    struct bytes token = field->kind == FIELD_UPGRADE ? BYTES("websocket") : BYTES("Upgrade");
    if (field_lists(field, token))
        write_field(field->name, bytes_equal_nocase(field->value, token) ? field->value : token,
                    out);
}

/* Framing fields keep their place and their spelling, but their values are ours. */
static void write_fields(const struct head *head, struct h1_framing framing, struct buf *out)
{
    bool owes_length = head->has_length && !framing.chunked, owes_coding = framing.chunked;

    for (size_t i = 0; i < head->fields.count; i++) {
        const struct field *field = &head->fields.items[i];
        if (field_is_end_to_end(field)) {
            write_field(field->name, field->value, out);
        } else if (field->kind == FIELD_CONTENT_LENGTH && owes_length) {
            write_length(field->name, head->length, out);
            owes_length = false;
        } else if (field->kind == FIELD_TRANSFER_ENCODING && owes_coding) {
            write_field(field->name, BYTES("chunked"), out);
            owes_coding = false;
        } else if (field->kind == FIELD_TE && field_lists(field, BYTES("trailers"))) {
            write_field(field->name, BYTES("trailers"), out);
        } else if (head->upgrades &&
                   (field->kind == FIELD_UPGRADE || field->kind == FIELD_CONNECTION)) {
            write_upgrade(field, out);
        }
    }

    if (owes_length)
        write_length(BYTES("Content-Length"), head->length, out);
    if (owes_coding)
        write_field(BYTES("Transfer-Encoding"), BYTES("chunked"), out);
    if (framing.is_last || framing.says_keep_alive)
        write_field(BYTES("Connection"), framing.is_last ? BYTES("close") : BYTES("keep-alive"),
                    out);
    buf_add(out, BYTES("\r\n"));
}

void h1_write_request(const struct head *head, struct h1_framing framing, struct buf *out)
{
    buf_reserve(out, 2 * KIB);
    if (head->target.len) {
        buf_add(out, head->method);
        buf_add_byte(out, ' ');
        buf_add(out, head->target);
        buf_add(out, BYTES(" HTTP/1.1\r\n"));
    }
    if (!fields_find(&head->fields, FIELD_HOST))
        write_field(BYTES("Host"), head->authority, out);
    write_fields(head, framing, out);
}

void h1_write_response(const struct head *head, struct h1_framing framing, struct buf *out)
{
    buf_reserve(out, 2 * KIB);
    buf_add(out, BYTES("HTTP/1.1 "));
    buf_add_digits(out, 10, head->status);
    buf_add_byte(out, ' ');
    buf_add(out, head->reason);
    buf_add(out, BYTES("\r\n"));
    write_fields(head, framing, out);
}

void h1_begin_data(size_t length, struct h1_framing framing, struct buf *out)
{
    if (framing.chunked && length) {
        buf_add_digits(out, 16, length);
        buf_add(out, BYTES("\r\n"));
    }
}

void h1_end_data(size_t length, struct h1_framing framing, struct buf *out)
{
    if (framing.chunked && length)
        buf_add(out, BYTES("\r\n"));
}

void h1_write_data(struct bytes data, struct h1_framing framing, struct buf *out)
{
    h1_begin_data(data.len, framing, out);
    buf_add(out, data);
    h1_end_data(data.len, framing, out);
}

void h1_write_end(const struct fields *trailers, struct h1_framing framing, struct buf *out)
{
    if (!framing.chunked)
        return;
    buf_add(out, BYTES("0\r\n"));
    for (size_t i = 0; i < trailers->count; i++)
        if (trailers->items[i].kind != FIELD_DROPPED)
            write_field(trailers->items[i].name, trailers->items[i].value, out);
    buf_add(out, BYTES("\r\n"));
}
