/* A project's .env* files, as a sandbox gets them: protected keys become tokens, other secrets are
 * emptied, and the rest stays. */
#pragma once

#include "sandbox-glue/copy/copy.h"

bool dotenv_is_named_so(const char *path);

/* Whether it is a .env* file that is shared as a rule, such as .env.example or .envrc. If it has no
 * secret in it, it is a file of the project like any other. */
bool dotenv_is_template(const char *path);
MUST_CHECK bool dotenv_has_secret(struct bytes file, bool *has_secret, struct error *error);

struct dotenv_grant {
    const char *sandbox; /* whose tokens to use; NULL for an air gap */
    strv exposed;        /* NAME or NAME=VALUE, for the secrets that may stay */
};

/* Rewrites one file's contents. `emptied` gets the names of the secrets that were. */
MUST_CHECK bool dotenv_rewrite(struct bytes file, struct dotenv_grant grant, struct buf *out,
                               struct strvec *emptied, struct error *error);

/* Writes each of the copy's anew from the project's, and saves the record. */
MUST_CHECK bool dotenv_files_write(struct copy *copy, struct dotenv_grant grant,
                                   struct strvec *notices, struct error *error);
