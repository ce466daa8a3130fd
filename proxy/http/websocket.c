#include "proxy/http/websocket.h"

enum {
    BIT_FINAL = 0x80,
    BITS_RESERVED = 0x70,
    BITS_OPCODE = 0x0f,
    BIT_MASKED = 0x80,
    BITS_LENGTH = 0x7f,
    LENGTH_IN_TWO = 126,
    LENGTH_IN_EIGHT = 127,
};

enum { CONTINUATION = 0, TEXT = 1, BINARY = 2, CLOSE = 8, PONG = 10 };
enum { NORMAL_CLOSURE = 1000 };

static bool gather(struct websocket_parser *parser, struct bytes *in, size_t size)
{
    struct bytes taken = bytes_take(in, size - size_min(size, parser->gathered));
    if (taken.len)
        memcpy(parser->start + parser->gathered, taken.ptr, taken.len);
    parser->gathered += taken.len;
    return parser->gathered >= size;
}

static bool is_valid(const struct websocket_parser *parser, int first, int second)
{
    int opcode = first & BITS_OPCODE;
    if ((first & BITS_RESERVED) || (second >= BIT_MASKED) != parser->reads_client)
        return false;
    if (opcode >= CLOSE)
        return opcode <= PONG && (first & BIT_FINAL) && (second & BITS_LENGTH) < LENGTH_IN_TWO;
    return opcode <= BINARY && (opcode == CONTINUATION) == parser->in_message;
}

static enum websocket_step parse_start(struct websocket_parser *parser, struct bytes *in,
                                       struct bytes *piece)
{
    if (!gather(parser, in, 2))
        return WEBSOCKET_MORE;
    int first = (unsigned char)parser->start[0], second = (unsigned char)parser->start[1];
    if (!is_valid(parser, first, second))
        return WEBSOCKET_FLAW;

    bool is_control = (first & BITS_OPCODE) >= CLOSE;
    size_t length = (size_t)second & BITS_LENGTH;
    size_t width = length == LENGTH_IN_EIGHT ? 8 : length == LENGTH_IN_TWO ? 2 : 0;
    size_t mask_size = parser->reads_client ? sizeof parser->mask : 0;
    if (!gather(parser, in, 2 + mask_size + (is_control ? length : width)))
        return WEBSOCKET_MORE;

    *piece = bytes_at(parser->start, parser->gathered);
    parser->gathered = 0;
    if (is_control)
        return WEBSOCKET_CONTROL;

    struct bytes extended = bytes_from(*piece, 2);
    parser->remaining = length;
    if (width &&
        (!bytes_read_number(&extended, width, &parser->remaining) || parser->remaining > INT64_MAX))
        return WEBSOCKET_FLAW;
    parser->length = parser->remaining;
    memcpy(parser->mask, extended.ptr, mask_size);
    parser->is_final = first & BIT_FINAL;
    parser->in_message = !parser->is_final;
    parser->in_payload = true;
    return WEBSOCKET_HEADER;
}

enum websocket_step websocket_parse(struct websocket_parser *parser, struct bytes *in,
                                    struct bytes *piece)
{
    if (!parser->in_payload)
        return parse_start(parser, in, piece);
    if (parser->remaining && in->len == 0)
        return WEBSOCKET_MORE;

    *piece = bytes_take(in, parser->remaining < in->len ? (size_t)parser->remaining : in->len);
    parser->remaining -= piece->len;
    parser->in_payload = parser->remaining > 0;
    return !parser->in_payload && parser->is_final ? WEBSOCKET_MESSAGE_END : WEBSOCKET_PAYLOAD;
}

void websocket_unmask(const struct websocket_parser *parser, char *piece, size_t length)
{
    size_t start = (size_t)(parser->length - parser->remaining) - length;
    for (size_t i = 0; i < length; i++)
        piece[i] = (char)(piece[i] ^ parser->mask[(start + i) % sizeof parser->mask]);
}

void websocket_write_last_message(struct bytes text, struct buf *out)
{
    buf_add_byte(out, BIT_FINAL | TEXT);
    if (text.len >= LENGTH_IN_TWO)
        buf_add_byte(out, LENGTH_IN_TWO);
    buf_add_counted(out, text.len >= LENGTH_IN_TWO ? 2 : 1, bytes_first(text, UINT16_MAX));
    buf_add_byte(out, BIT_FINAL | CLOSE);
    buf_add_byte(out, 2);
    buf_add_number(out, 2, NORMAL_CLOSURE);
}
