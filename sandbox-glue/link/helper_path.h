/* Finds the helper, which is installed for this machine and perhaps for others. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

/* A file of ours that is beside the program, or in its libexec folder; or NULL. */
char *installed_file_find(const char *name, struct error *error);

/* The usual name of an architecture that uname or an engine has named; an empty one is ours. NULL
 * if no helper is installed for it. */
const char *helper_machine(struct bytes named, struct error *error);

/* `machine` is such a name, or NULL for ours. */
char *helper_find(const char *machine, struct error *error);

extern const char *const helper_machines[];
