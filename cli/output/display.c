#include "cli/output/display.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/encoding.h"

const char *colour(enum colour which)
{
    static const char *const codes[] = {
        [PLAIN] = "\033[0m", [BOLD] = "\033[1m",   [FAINT] = "\033[2m",
        [RED] = "\033[31m",  [GREEN] = "\033[32m", [YELLOW] = "\033[33m"};
    static enum { UNKNOWN, ON, OFF } use;
    if (use == UNKNOWN)
        use = isatty(STDOUT_FILENO) && bytes_of(getenv("NO_COLOR")).len == 0 &&
                      !string_is(getenv("TERM"), "dumb")
                  ? ON
                  : OFF;
    return use == ON ? codes[which] : "";
}

struct window display_window(void)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct window){size.ws_row, size.ws_col};
}

void print_column(struct bytes text, size_t width, bool cuts)
{
    AUTO_BUF shown = {0};
    for (int c; (c = bytes_peek(bytes_take(&text, 1), 0)) >= 0;) {
        if (is_visible(c) || c == ' ')
            buf_add_byte(&shown, c);
        else
            buf_printf(&shown, "\\x%02x", (unsigned)c);
    }
    if (cuts && buf_len(&shown) > width)
        printf("%.*s...", (int)width - 3, buf_string(&shown));
    else
        printf("%-*s", (int)width, buf_string(&shown));
}

/* By its UTF-8: C0 and C1; U+061C; U+200B to 200F, 2028 to 202E and 2060 to 206F; U+FEFF; tags. */
static bool hides_or_steers(struct bytes character)
{
    int first = bytes_peek(character, 0), last = bytes_peek(character, character.len - 1);
    if (character.len == 1)
        return !is_visible(first) && !is_blank(first);
    if (bytes_starts(character, "\xe2\x80"))
        return (last >= 0x8b && last <= 0x8f) || (last >= 0xa8 && last <= 0xae);
    return (first == 0xc2 && last < 0xa0) || bytes_is(character, "\xd8\x9c") ||
           (bytes_starts(character, "\xe2\x81") && last >= 0xa0 && last <= 0xaf) ||
           bytes_is(character, "\xef\xbb\xbf") || bytes_starts(character, "\xf3\xa0");
}

void print_line_part(struct bytes text)
{
    while (text.len) {
        struct bytes character = bytes_take(&text, size_max(utf8_length(text), 1));
        if (hides_or_steers(character))
            print_column(character, 0, false);
        else
            fwrite(character.ptr, 1, character.len, stdout);
    }
}

struct figure figure_of_count(uint64_t count)
{
    static const char *const units[] = {"", "k", "M", "G", "T", "P"};
    struct figure figure;
    size_t unit = 0;
    for (; count >= (unit ? 100000U : 1000000U); count /= 1000)
        unit++;
    snprintf(figure.text, sizeof figure.text, "%" PRIu64 "%s", count, units[unit]);
    return figure;
}

struct figure figure_of_bytes(uint64_t count)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct figure figure;
    size_t unit = 0;
    double value = (double)count;
    while (value >= 999.5) {
        value /= 1024;
        unit++;
    }
    snprintf(figure.text, sizeof figure.text, "%.*f %s", unit && value < 9.95, value, units[unit]);
    return figure;
}

struct figure figure_of_millis(uint64_t duration)
{
    struct figure figure;
    if (duration < 1000)
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 " ms", duration);
    else if (duration < 100000)
        snprintf(figure.text, sizeof figure.text, "%.1f s", (double)duration / 1000);
    else if (duration < 6000000)
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 " min", (duration + 30000) / 60000);
    else
        snprintf(figure.text, sizeof figure.text, "%.*f h", duration < 360000000,
                 (double)duration / 3600000);
    return figure;
}
