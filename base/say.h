/* Messages for the user, on standard error. Results go to standard output instead. */
#pragma once

#include "base/strvec.h"

/* One line on standard error, in which no control character has any effect. */
void say(const char *format, ...) PRINTF(1, 2);
void say_each(strv lines);
