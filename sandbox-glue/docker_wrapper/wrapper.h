/* hermes-egress-docker, which Hermes calls in place of Docker. It puts each container behind the
 * proxy. */
#pragma once

#include "sandbox-glue/engine/container.h"
#include "sandbox-glue/engine/flags.h"
#include "sandbox-glue/launch/registration.h"
#include "state/sandbox_spec.h"

/* Sets up and starts the daemon, where either is needed. */
typedef bool ensure_daemon_fn(bool is_quiet, struct error *error);

/* The program's entry when it is called as hermes-egress-docker. */
int wrapper_main(char **argv, ensure_daemon_fn *ensure_daemon);

struct call {
    ensure_daemon_fn *ensure_daemon;
    struct config *config;
    char *engine;
    const char *verb;
    strv all, rest; /* its arguments, and those after the verb */
    int exit_code;
    bool lacks_container; /* that is why it failed, which is no refusal for `doctor` to report */
};

#define AUTO_CALL CLEANUP(call_free) struct call

/* Gives it the config and the engine. */
MUST_CHECK bool call_load(struct call *call, struct error *error);
void call_free(struct call *call);

/* Withdraws the refusals that this call's success makes obsolete. */
void call_succeed(const struct call *call);

/* Waits for the engine's client, and takes its exit code. */
MUST_CHECK bool call_run_engine(struct call *call, const struct child *child, struct error *error);

/* Becomes the engine's client, so that Hermes can signal it as it would without us. */
MUST_CHECK bool call_become_engine(const struct child *child, struct error *error);

MUST_CHECK bool call_admit(const struct call *call, const struct engine_flags *flags, strv command,
                           const struct registration *sandbox, struct admitted *out,
                           struct error *error);

/* Applies the rules for mounts to SOURCE:TARGET[:OPTIONS] items. */
MUST_CHECK bool call_judge_volumes(const struct call *call, strv volumes, struct mounts *mounts,
                                   struct error *error);

/* The sandbox whose container has this name, or an id that starts so; else NULL. */
char *wrapped_find(const char *container);

/* Claims that sandbox, and has the daemon serve it. */
MUST_CHECK bool wrapped_claim(struct call *call, const char *container,
                              struct registration *sandbox, struct error *error);

/* What to call its container before the engine. */
const char *wrapped_container(const struct sandbox_spec *spec);

/* Notes which profile and state our environment names, for the calls whose environment names none;
 * and makes such a call go by those that have its container. */
void wrapper_note_home(void);
void wrapper_forget_home(void);
void wrapper_find_home(const char *container);

/* Judges these flags of a `run`, and starts nothing. What only the daemon can tell is judged only
 * if it runs. */
MUST_CHECK bool wrapper_would_run(strv argv, struct error *error);

MUST_CHECK bool wrapper_run(struct call *call, struct error *error);
MUST_CHECK bool wrapper_start(struct call *call, struct error *error);
MUST_CHECK bool wrapper_exec(struct call *call, struct error *error);
