/* Makes what a launcher is about to put into a sandbox free of keys. The daemon does it, since it
 * alone has the keys; the launcher sends the texts and never gets a key back. */
#pragma once

#include "base/error.h"
#include "base/wire.h"

/* What takes the place of a key for which the sandbox has no token. */
#define TOKENIZE_WITHHELD "withheld-by-hermes-egress"

struct tokenized {
    struct strvec tokens;   /* VARIABLE=token, for each name of each granted credential */
    struct strvec granted;  /* those credentials' names */
    struct strvec withheld; /* the variables of the others */
    struct strvec texts;    /* as given, with each key replaced by its token */
    struct strvec replaced; /* the credentials whose keys were found in them */
    struct strvec warnings;
    struct strvec
        project; /* of a granted Google account, if it names one; then its quota project */
};

#define AUTO_TOKENIZED CLEANUP(tokenized_free) struct tokenized

/* For a launcher; with a NULL sandbox, keys are replaced by a mere mark. Also warns where its own
 * environment has another key than the daemon uses. */
MUST_CHECK bool tokenize_request(const char *sandbox, strv texts, struct tokenized *out,
                                 struct error *error);
void tokenized_free(struct tokenized *tokenized);

/* Replaces the keys that a running daemon has by a mark. Without a daemon it changes nothing. */
void tokenize_message(struct buf *text);

/* The supervisor's reply. */
void tokenized_pack(struct tokenized *tokenized, struct buf *out);
