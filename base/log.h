/* The daemon's own log: one line with a time and a pid, on standard error. */
#pragma once

#include "base/core.h"

/* Set in a worker, whose lines get their time and their origin from the supervisor. */
extern bool log_is_relayed;

void log_line(const char *format, ...) PRINTF(1, 2);

/* For what cannot happen, such as a malformed message from the supervisor. */
_Noreturn void log_fatal(const char *reason);
