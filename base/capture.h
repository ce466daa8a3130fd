/* Runs a program whose output is a secret, within limits of time and size. Any thread may. */
#pragma once

#include "base/clock.h"
#include "base/process.h"

struct capture {
    millis time_limit;
    size_t most_output;
    struct buf output, complaints; /* guarded; only the start of the second is kept */
    int exit_code;
};

#define AUTO_CAPTURE CLEANUP(capture_free) struct capture

/* Fails if the program cannot start or passes a limit, which ends its process group. So does our
 * own end while it runs. */
MUST_CHECK bool capture_run(const struct child *child, struct capture *capture,
                            struct error *error);
void capture_free(struct capture *capture);

/* Makes every capture, now and later, end at once. For a process that is about to exit. */
void capture_abandon_all(void);
