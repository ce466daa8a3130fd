/* Decides which of the host's variables and arguments enter a sandbox. Secrets enter only as
 * tokens. */
#pragma once

#include "proxy/ipc/tokenize.h"

struct admission_request {
    const char *sandbox; /* NULL for an air gap, which gets no tokens */
    strv forwarded;      /* NAME, or NAME=VALUE */
    strv exposed;        /* those of them that are let in although they look secret */
    strv command, flags;
    const char *link_folder; /* as the sandbox sees it; by default, INSIDE_FOLDER */
};

struct admitted {
    struct strvec tokens;    /* NAME=VALUE */
    struct strvec variables; /* the tokens too */
    struct strvec command, flags;
    struct strvec granted;  /* the credentials' names */
    struct strvec notices;  /* for the user */
    struct strvec left_out; /* NAME=why, and what to do about it */
};

#define AUTO_ADMITTED CLEANUP(admitted_free) struct admitted

MUST_CHECK bool admit(const struct admission_request *request, struct admitted *out,
                      struct error *error);

enum admission_kind {
    ADMIT_RUN,          /* as admit() */
    ADMIT_HERMES_RUN,   /* also refuses variables that would take the place of ours */
    ADMIT_HERMES_TRIAL, /* the same, but nothing will be started, so no file is written */
    ADMIT_HERMES_EXEC,  /* leaves out the variables that those two refuse */
};

MUST_CHECK bool admit_as(enum admission_kind kind, const struct admission_request *request,
                         struct admitted *out, struct error *error);
void admitted_free(struct admitted *admitted);

/* `exposed` holds NAME or NAME=VALUE. */
bool admission_is_exposed(strv exposed, struct bytes name);

/* Refuses variables that would take the place of those for the proxy and for trust. */
MUST_CHECK bool admission_check_own_variables(strv entries, struct error *error);
