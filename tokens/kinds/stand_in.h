/* What a client needs besides a token, where its SDK would not take a token alone. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

#define STAND_IN_SECRET "hegress-stands-in-for-the-secret-key0000"
#define ACCOUNT_NAME    "google-account.json"

struct stand_in_place {
    const char *folder;  /* where a file is written */
    const char *seen_as; /* that folder, as the client sees it */
};

/* Removes the files that a client of the shared listener was given. */
void stand_ins_remove(const char *holder);

/* Completes a list of VARIABLE=token: AWS's ID gets a secret, and Google's token becomes the path
 * of an account's file that holds it. `project` is that account's, and may be NULL. */
MUST_CHECK bool stand_ins_complete(struct strvec *variables, const char *project,
                                   struct stand_in_place place, struct error *error);
