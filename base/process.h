/* Child processes, started from an argument vector and never through a shell. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/strvec.h"

/* What the child gets as one of its descriptors. A zeroed one is inherited, or absent. */
struct child_fd {
    enum { FD_INHERITED, FD_NULL, FD_GIVEN } kind;
    int fd;
};

#define CHILD_NULL   ((struct child_fd){FD_NULL, -1})
#define CHILD_FD(fd) ((struct child_fd){FD_GIVEN, fd})

enum { CHILD_EXTRA_FD = 3 };

struct child {
    strv argv;
    const char *program; /* default: argv[0], looked up in PATH */
    strv environment;    /* default: ours */
    const char *folder;  /* default: ours */
    struct child_fd in, out, err, extra;
    bool own_group; /* out of reach of the terminal's Ctrl-C */
};

MUST_CHECK bool process_start(const struct child *child, pid_t *pid, struct error *error);

/* As a shell reports it: the exit code, or 128 plus the signal. */
int process_wait(pid_t pid);
int process_exit_code(int wait_status);

/* Where PATH has the program, or NULL. */
char *process_find(const char *name);

/* For a forked child: leaves the session, and keeps no descriptor but `input`, as standard input.
 */
void process_detach(int input);

/* Wipes our own arguments, since a process list would show a key that stands in them. */
void process_hide_arguments(char **argv);
