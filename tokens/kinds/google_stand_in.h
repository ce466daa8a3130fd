/* The file that a client gets in place of a Google account's. It holds the client's token. */
#pragma once

#include "tokens/kinds/kind.h"

#define ACCOUNT_NAME "google-account.json"

/* Turns Google's token among the variables into the path of such a file. */
MUST_CHECK bool google_add_stand_in(struct strvec *variables, const char *project,
                                    struct stand_in_place place, struct error *error);
