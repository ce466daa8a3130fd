/* The program whose standard input and output are the stream: ssh, an engine's `exec`, bwrap. */
#pragma once

#include "base/clock.h"
#include "base/process.h"

struct transport {
    const char *name;
    pid_t pid;
    int stream;
    int complaints;  /* its standard error, unless that is ours */
    millis patience; /* for its end, if it needs more than a moment */
};

#define NO_TRANSPORT ((struct transport){.stream = -1, .complaints = -1})

/* It runs in a group of its own, as Ctrl-C is meant for the command. A quiet one's standard error
 * is kept from the user, and so the user's terminal from it. */
MUST_CHECK bool transport_start(struct transport *transport, struct child child, bool is_quiet,
                                struct error *error);

/* Gives it a moment to clean up and end by itself. Adds what a quiet one said to `complaints`, and
 * returns its exit code. */
int transport_end(struct transport *transport, struct buf *complaints);
