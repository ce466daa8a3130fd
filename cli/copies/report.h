/* Shows a copy's changes. Every name and line is a sandbox's, so none has an effect on a terminal.
 */
#pragma once

#include "sandbox-glue/copy/changes.h"

MUST_CHECK bool report_patch(const struct copy *copy, const struct changes *changes,
                             struct error *error);

/* A line for each file, with its marks, and a total. Past `most` lines, only marked files get one.
 */
MUST_CHECK bool report_files(const struct copy *copy, const struct changes *changes, size_t most,
                             struct error *error);

/* The files that deserve a second look, and what will not come back. */
void report_warnings(const struct changes *changes, bool with_marks);

/* Such as "3 files, 1 commit". */
char *report_summary(const struct changes *changes);
