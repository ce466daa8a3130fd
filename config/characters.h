/* Names the invisible characters that get into a file by pasting, for error messages. */
#pragma once

#include "base/bytes.h"

struct character_name {
    char text[64];
};

/* Of the first character of `text`, as in "a no-break space (U+00A0)". */
struct character_name character_name(struct bytes text);
