/* Rotates a log of records so that each holder keeps its latest. The oldest file is not
 * deleted, but merged into the next, in which each holder then has an equal share for its latest
 * records. */
#pragma once

#include "config/config.h"
#include "state/folder.h"

/* Renames the files, and leaves the merge to a thread. It first waits for the last one, so the logs
 * grow no faster than they are merged. */
MUST_CHECK bool audit_rotate(enum state_file log, const struct limits *limits, struct error *error);

bool audit_rotation_would_wait(void);
void audit_rotation_await(void);
