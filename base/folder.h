/* Listing a folder. */
#pragma once

#include "base/strvec.h"

/* Adds the path of each entry whose name does not start with a dot, in the order of the names, in
 * which 1.9 comes before 1.10. A folder that cannot be read has none. */
void folder_list(const char *folder, struct strvec *out);

/* The last part of a path, within `path`. */
const char *path_name(const char *path);
