/* Makes what a launcher is about to put into a sandbox free of keys. The daemon does it, since it
 * alone has the keys; the launcher sends the texts and never gets a key back. */
#pragma once

#include "base/error.h"
#include "base/wire.h"

struct disguise {
    struct words tokens;   /* VARIABLE=token, for each name of each granted credential */
    struct words granted;  /* those credentials' names */
    struct words withheld; /* the variables of the others */
    struct words texts;    /* as given, with each key replaced by its token */
    struct words replaced; /* the credentials whose keys were found in them */
    struct words warnings;
    struct words project; /* of a granted Google account, if it names one; then its quota project */
};

#define AUTO_DISGUISE CLEANUP(disguise_free) struct disguise

/* For a launcher; with a NULL sandbox, keys are replaced by a mere mark. Also warns where its own
 * environment has another key than the daemon uses. */
MUST_CHECK bool disguise_request(const char *sandbox, names texts, struct disguise *out,
                                 struct error *error);
void disguise_free(struct disguise *disguise);

/* Replaces the keys that a running daemon has by a mark. Without a daemon it changes nothing. */
void disguise_message(struct buf *text);

/* The supervisor's reply. */
void disguise_pack(struct disguise *disguise, struct buf *out);
