/* Columns, figures and colour, for what people read. */
#pragma once

#include "base/buf.h"

enum colour { PLAIN, BOLD, FAINT, RED, GREEN, YELLOW };

/* Nothing unless standard output is a terminal and NO_COLOR is unset. */
const char *colour(enum colour which);

struct window {
    size_t rows, columns; /* both 0 unless standard output is a terminal that knows its size */
};

struct window display_window(void);

/* Prints text that may be a sandbox's, so that it has no effect on a terminal. It is padded to
 * `width` columns, and cut short if `cuts`. Whatever is not ASCII is spelled out, so that neither
 * can it pass for another name or upset the columns. */
void print_column(struct bytes text, size_t width, bool cuts);

/* The same for a line of a file, which keeps its tabs and its letters of any script. Controls, and
 * characters that are invisible or turn the text's direction, are spelled out. */
void print_line_part(struct bytes text);

struct figure {
    char text[24];
};

/* None is wider than 7 columns, and a count no wider than 6. */
struct figure figure_of_count(uint64_t count);
struct figure figure_of_bytes(uint64_t count);
struct figure figure_of_millis(uint64_t duration);
