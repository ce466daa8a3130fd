/* The supervisor's end of the control socket. */
#pragma once

#include "base/error.h"

/* `stop` is called when a command asks for that. */
MUST_CHECK bool control_open(void (*stop)(void), struct error *error);
void control_note_progress(void); /* answers those who need wait no longer */
void control_stop(void);          /* sends callers on to the next daemon */
void control_close(void);
