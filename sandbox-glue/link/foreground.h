/* Running one child in the foreground on the user's behalf: signals go to it, not to us, so that
 * we live to clean up after it. */
#pragma once

#include <signal.h>

#include "base/clock.h"
#include "base/process.h"

/* Those that are passed on. */
sigset_t foreground_signals(void);

/* From now on, signals that would end us wait for foreground_wait(). */
void foreground_begin(void);

/* Undoes that, and drops the signals that are waiting. */
void foreground_end(void);

/* A signal that came since then and has not been passed on, or 0. */
int foreground_pending_signal(void);

/* Has foreground_wait() call this at least that often. NULL ends that. */
void foreground_each_second(void (*call)(const void *what), const void *what);

struct foreground_child {
    pid_t pid;
    millis time_limit; /* 0 for none */

    void (*pass_on)(const void *what, int signal); /* by default, to the child itself */
    void (*end)(const void *what);                 /* when the time is up */
    void (*hear)(const void *what);                /* on SIGIO; optional */
    const void *what;

    bool was_signalled;
};

/* Passes signals on until the child ends. Fails only if its time ran out. */
MUST_CHECK bool foreground_wait(struct foreground_child *foreground, int *exit_code,
                                struct error *error);

/* A process that cleans up in our place if we are killed, and is idle otherwise. */
struct cleanup_process {
    pid_t pid;
    int lifeline;
};

struct cleanup_process cleanup_process_start(void (*clean_up)(const void *what), const void *what);
void cleanup_process_stop(struct cleanup_process *cleanup_process);
