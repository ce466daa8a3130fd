/* Confines a worker or a bridge with seccomp and Landlock, before it parses any byte from a
 * sandbox. */
#pragma once

#include "base/strvec.h"

enum confined_role { CONFINED_WORKER, CONFINED_BRIDGE };

/* A kernel may lack any of these. */
enum confinement_part {
    CONFINED_PRIVILEGES = 1 << 0, /* none is kept, and none can be gained */
    CONFINED_FILES = 1 << 1,      /* Landlock: none can be opened */
    CONFINED_CALLS = 1 << 2,      /* seccomp: all but a list of system calls fail */
    CONFINED_FULLY = (1 << 3) - 1,
};

extern const struct confinement_part_name {
    enum confinement_part part;
    const char *name, *needs;
} confinement_parts[3];

/* For good. Returns the parts that are in force. */
unsigned confinement_enter(enum confined_role role);

/* The environment to start such a process with: only what steers its libraries. */
void confinement_environment(struct strvec *out);
