/* Registers a sandbox for a launcher: locks its folder, and has the daemon give it tokens and a
 * link. */
#pragma once

#include "base/error.h"
#include "state/sandbox_spec.h"

struct registration {
    char *name;
    int lock;
    int setup_lock; /* keeps other launchers of a named sandbox waiting until it is ready */
    struct sandbox_spec *spec; /* as it was; an empty one for a new sandbox */
    bool is_alone;             /* no other launcher had it when we came */
    struct strvec denied;      /* hosts, if its link was ended early */
};

#define NO_REGISTRATION ((struct registration){.lock = -1, .setup_lock = -1})

/* With a NULL name, picks one. Unless the spec comes to say `is_durable`, the daemon clears the
 * sandbox away by itself should this process die. */
MUST_CHECK bool registration_claim(struct registration *registration, const char *name,
                                   struct error *error);

/* Saves the spec and, unless that says `is_air_gap`, has the daemon serve the sandbox. */
MUST_CHECK bool registration_serve(struct registration *registration, struct error *error);

/* Puts an earlier spec back in force, after a change that failed. */
void registration_restore(struct registration *registration, const struct sandbox_spec *spec);

/* Waits for any launcher that is setting the sandbox up, and keeps others waiting until the result
 * is closed. -1 if there is no such sandbox. */
int sandbox_lock_setup(const char *sandbox);

/* Drops the denials that no earlier command was there to report. */
void registration_forget_denied(const struct registration *registration);

/* Lets other launchers in. */
void registration_ready(struct registration *registration);

/* Lets go. A sandbox that is not durable ends here. `denied`, which may be NULL, gets the hosts
 * that it was denied since they were last asked for. */
void registration_close(struct registration *registration, struct strvec *denied);

MUST_CHECK bool sandbox_await_link(const char *sandbox, struct error *error);

/* Ends its tokens and its link; and the same, removing its folder too. */
void sandbox_unlink(const char *sandbox, struct strvec *denied);
void sandbox_forget(const char *sandbox);
