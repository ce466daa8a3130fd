#include "config/characters.h"

#include <stdio.h>

#include "base/encoding.h"

static const struct {
    uint32_t first, last;
    const char *name;
} known[] = {
    {'\t', '\t', "a tab"},
    {'\n', '\r', "a line break"},
    {' ', ' ', "a space"},
    {0xa0, 0xa0, "a no-break space"},
    {0xad, 0xad, "a soft hyphen"},
    {0x2000, 0x200a, "a typographic space"},
    {0x200b, 0x200b, "a zero-width space"},
    {0x200c, 0x200f, "an invisible mark"},
    {0x2010, 0x2015, "a typographic dash"},
    {0x2018, 0x201f, "a curly quote"},
    {0x2026, 0x2026, "an ellipsis"},
    {0x202f, 0x202f, "a narrow no-break space"},
    {0x2060, 0x2060, "a word joiner"},
    {0x3000, 0x3000, "an ideographic space"},
    {0xfeff, 0xfeff, "a byte-order mark"},
};

struct character_name character_name(struct bytes text)
{
    /* A byte that is not UTF-8 is read as Latin-1. */
    size_t length = utf8_length(text);
    uint32_t code_point = (uint32_t)bytes_peek(text, 0) & (length > 1 ? 0x7fU >> length : 0xffU);
    for (size_t i = 1; i < length; i++)
        code_point = code_point << 6 | ((uint32_t)bytes_peek(text, i) & 0x3f);

    const char *name = "a stray character";
    for (size_t i = 0; i < COUNT(known); i++)
        if (code_point >= known[i].first && code_point <= known[i].last)
            name = known[i].name;

    struct character_name out;
    snprintf(out.text, sizeof out.text, "%s (U+%04X)", name, (unsigned)code_point);
    return out;
}
