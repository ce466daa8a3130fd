#include "base/encoding.h"

#include <iconv.h>
#include <sodium.h>

#include "base/log.h"

static void encode_as(int variant, struct bytes data, struct buf *out)
{
    size_t size = sodium_base64_encoded_len(data.len, variant);
    sodium_bin2base64(buf_reserve(out, size), size, (const unsigned char *)data.ptr, data.len,
                      variant);
    buf_commit(out, size - 1);
}

static bool decode_as(int variant, struct bytes text, struct buf *out)
{
    size_t length;
    if (sodium_base642bin((unsigned char *)buf_reserve(out, text.len), text.len, text.ptr, text.len,
                          NULL, &length, NULL, variant) != 0)
        return false;
    buf_commit(out, length);
    return true;
}

void base64_encode(struct bytes data, struct buf *out)
{
    encode_as(sodium_base64_VARIANT_ORIGINAL, data, out);
}

bool base64_decode(struct bytes text, struct buf *out)
{
    return decode_as(bytes_ends(text, "=") ? sodium_base64_VARIANT_ORIGINAL
                                           : sodium_base64_VARIANT_ORIGINAL_NO_PADDING,
                     text, out);
}

void base64url_encode(struct bytes data, struct buf *out)
{
    encode_as(sodium_base64_VARIANT_URLSAFE_NO_PADDING, data, out);
}

bool base64url_decode(struct bytes text, struct buf *out)
{
    return decode_as(bytes_ends(text, "=") ? sodium_base64_VARIANT_URLSAFE
                                           : sodium_base64_VARIANT_URLSAFE_NO_PADDING,
                     text, out);
}

void hex_encode(struct bytes data, struct buf *out)
{
    size_t length = 2 * data.len;
    sodium_bin2hex(buf_reserve(out, length + 1), length + 1, (const unsigned char *)data.ptr,
                   data.len);
    buf_commit(out, length);
}

void percent_encode(struct bytes data, const char *keep, struct buf *out)
{
    for (size_t i = 0; i < data.len; i++) {
        int c = bytes_peek(data, i);
        if (is_alnum(c) || is_one_of(c, "-._~") || is_one_of(c, keep))
            buf_add_byte(out, c);
        else
            buf_printf(out, "%%%02X", (unsigned)c);
    }
}

void percent_decode(struct bytes text, struct buf *out)
{
    while (text.len) {
        buf_add(out, bytes_take_until(&text, "%"));
        if (!bytes_skip(&text, "%"))
            break;

        uint64_t byte = '%';
        if (text.len >= 2 && bytes_to_number(bytes_first(text, 2), 16, 0xff, &byte))
            bytes_take(&text, 2);
        buf_add_byte(out, (int)byte);
    }
}

void form_decode(struct bytes text, struct buf *out)
{
    while (text.len) {
        percent_decode(bytes_take_until(&text, "+"), out);
        if (bytes_skip(&text, "+"))
            buf_add_byte(out, ' ');
    }
}

void utf8_encode(uint32_t code_point, struct buf *out)
{
    static const uint32_t lead[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);

    buf_add_byte(out, (int)(lead[more] | code_point >> (6 * more)));
    while (more--)
        buf_add_byte(out, (int)(0x80 | (code_point >> (6 * more) & 0x3f)));
}

static size_t utf8_decode(struct bytes text, uint32_t *code_point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    int lead = bytes_peek(text, 0);
    if (lead < 0 || (lead >= 0x80 && lead < 0xc0) || lead >= 0xf8)
        return 0;

    size_t length = 1U + (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
    uint32_t value = (uint32_t)lead & (length == 1 ? 0x7fU : 0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        int next = bytes_peek(text, i);
        if (next < 0x80 || next >= 0xc0)
            return 0;
        value = value << 6 | ((uint32_t)next & 0x3f);
    }
    if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *code_point = value;
    return length;
}

size_t utf8_length(struct bytes text)
{
    uint32_t ignored;
    return utf8_decode(text, &ignored);
}

/* Consumes one character, or one stray byte. */
static uint32_t take_character(struct bytes *text)
{
    uint32_t code_point = (uint32_t)bytes_peek(*text, 0);
    bytes_take(text, size_max(1, utf8_decode(*text, &code_point)));
    return code_point;
}

static bool needs_no_escape(int c)
{
    return c >= ' ' && c < 0x7f && c != '"' && c != '\\';
}

void json_escape(struct bytes data, struct buf *out)
{
    for (;;) {
        buf_add(out, bytes_take_while(&data, needs_no_escape));
        if (data.len == 0)
            return;

        uint32_t c = take_character(&data);
        if (c == '"' || c == '\\')
            buf_printf(out, "\\%c", (char)c);
        else if (c < 0xa0 || c == 0x2028 || c == 0x2029)
            buf_printf(out, "\\u%04x", c);
        else
            utf8_encode(c, out);
    }
}

void json_quote(struct bytes data, struct buf *out)
{
    buf_add_byte(out, '"');
    json_escape(data, out);
    buf_add_byte(out, '"');
}

static bool is_shell_safe(int c)
{
    return is_alnum(c) || is_one_of(c, "@%+=:,./_-");
}

void shell_quote(struct bytes data, struct buf *out)
{
    if (data.len && bytes_all(data, is_shell_safe)) {
        buf_add(out, data);
        return;
    }
    buf_add_byte(out, '\'');
    while (data.len) {
        buf_add(out, bytes_take_until(&data, "'"));
        if (bytes_skip(&data, "'"))
            buf_add_text(out, "'\\''");
    }
    buf_add_byte(out, '\'');
}

#define UTF8 "UTF-8"

/* Without a BOM, UTF-16 shows by the zero half of its first character. */
static const char *charset_of(struct bytes file)
{
    int first = bytes_peek(file, 0), second = bytes_peek(file, 1);
    if ((first == 0xff && second == 0xfe) || (first > 0 && second == 0))
        return "UTF-16LE";
    if ((first == 0xfe && second == 0xff) || (first == 0 && second > 0))
        return "UTF-16BE";
    return UTF8;
}

/* A byte that is no part of a character is left out. Neither direction more than doubles a text. */
static void convert(struct bytes text, const char *from, const char *to, struct buf *out)
{
    if (string_is(from, to)) {
        buf_add(out, text);
        return;
    }
    iconv_t converter = iconv_open(to, from);
    if ((intptr_t)converter == -1)
        log_fatal("iconv cannot convert UTF-16; install your C library's gconv modules");

    size_t size = 2 * text.len, room = size;
    char *in = (char *)text.ptr, *end = buf_reserve(out, size);
    while (text.len && iconv(converter, &in, &text.len, &end, &room) == (size_t)-1) {
        size_t unit = size_min(text.len, string_is(from, UTF8) ? 1 : 2);
        in += unit;
        text.len -= unit;
    }
    buf_commit(out, size - room);
    iconv_close(converter);
}

static const char bom[] = "\xef\xbb\xbf";

void text_normalize(struct bytes file, struct buf *out)
{
    AUTO_BUF utf8 = {.care = out->care};
    convert(file, charset_of(file), UTF8, &utf8);

    struct bytes text = buf_view(&utf8);
    while (bytes_skip(&text, bom))
        ;
    while (text.len) {
        buf_add(out, bytes_take_until(&text, "\r"));
        if (bytes_skip(&text, "\r") && !bytes_starts(text, "\n") && !bytes_starts(text, "\r\n"))
            buf_add_byte(out, '\n');
    }
}

void text_restore(struct bytes text, struct bytes model, struct buf *out)
{
    AUTO_BUF original = {.care = out->care};
    AUTO_BUF styled = {.care = out->care};
    convert(model, charset_of(model), UTF8, &original);

    const char *line_end = bytes_has(buf_view(&original), "\r\n") ? "\r\n" : "\n";
    if (bytes_starts(buf_view(&original), bom))
        buf_add_text(&styled, bom);
    while (text.len) {
        buf_add(&styled, bytes_take_until(&text, "\n"));
        if (bytes_skip(&text, "\n"))
            buf_add_text(&styled, line_end);
    }
    convert(buf_view(&styled), UTF8, charset_of(model), out);
}
