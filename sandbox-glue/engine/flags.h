/* Flags for an engine's `run`, `create` or `exec` that somebody else wrote: `docker_extra_args`, or
 * a call to the wrapper. Only those that are known to leave the isolation intact get through. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

struct engine_flags {
    struct strvec passed;    /* to be given to the engine as they are */
    struct strvec volumes;   /* SOURCE:TARGET[:OPTIONS], to be judged */
    struct strvec variables; /* NAME or NAME=VALUE, to be admitted */
    struct strvec operands;  /* from the first word that is no flag */

    char *name, *entrypoint, *user;
    bool is_air_gap, detaches, is_interactive, is_read_only, never_pulls;

    struct strvec from_files; /* only while parsing */
};

#define AUTO_ENGINE_FLAGS CLEANUP(engine_flags_free) struct engine_flags

MUST_CHECK bool engine_flags_parse(strv argv, struct engine_flags *out, struct error *error);
void engine_flags_free(struct engine_flags *flags);
