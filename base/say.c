#include "base/say.h"

#include <stdio.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/mask.h"

/* C0, DEL, or C1, which has an escape sequence's introducers too. */
static bool is_control(struct bytes character)
{
    int first = bytes_peek(character, 0);
    return first < ' ' || first == 0x7f || (first == 0xc2 && bytes_peek(character, 1) < 0xa0);
}

void say(const char *format, ...)
{
    AUTO_BUF text = {.care = BUF_WIPED};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    mask_keys(text.data, buf_len(&text));

    AUTO_BUF line = {0};
    buf_add_text(&line, "hermes-egress: ");
    for (struct bytes rest = buf_view(&text); rest.len;) {
        size_t length = utf8_length(rest);
        struct bytes character = bytes_take(&rest, size_max(length, 1));
        buf_add(&line, length && !is_control(character) ? character : BYTES(" "));
    }
    buf_add_byte(&line, '\n');
    fflush(stdout);
    fd_write(STDERR_FILENO, buf_view(&line));
}

void say_each(strv lines)
{
    for (; *lines; lines++)
        say("%s", *lines);
}
