/* Runs a program to its end and collects what it writes. Any thread may. */
#pragma once

#include "base/clock.h"
#include "base/process.h"

struct capture {
    millis time_limit; /* 0 for none */
    size_t most_output;
    struct buf output,
        errors; /* the caller may set their care; only the start of the second is kept */
    int exit_code;
};

#define AUTO_CAPTURE CLEANUP(capture_free) struct capture

/* Fails if the program cannot start or passes a limit, which ends it. If it has a group of its own,
 * that whole group is ended, and also when we end while it runs. Its input is empty unless given.
 */
MUST_CHECK bool capture_run(const struct child *child, struct capture *capture,
                            struct error *error);
void capture_free(struct capture *capture);

/* The same with no time limit. If the program exits with a failure, the error is what it wrote to
 * standard error. */
MUST_CHECK bool capture_output(const struct child *child, struct buf *out, struct error *error);

/* The same for another of our own commands. Its error lacks the program's name, as ours do. */
MUST_CHECK bool capture_own_command(strv argv, struct buf *out, struct error *error);

/* Makes every capture, now and later, end at once. For a process that is about to exit. */
void capture_abandon_all(void);
