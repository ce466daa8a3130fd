/* One credential's key, with what is known of its source and its past. A zeroed one is empty. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/secret.h"

#define LONGEST_KEY (16 * KIB)

enum { MOST_RETIRED = 8 };

struct key {
    /* What an upstream gets: a key, an access token, or AWS's ID. NULL if there is none. */
    struct secret *secret;
    struct secret *signing; /* AWS's secret; or what an access token is minted from */
    struct secret *session; /* AWS's, if it has one */
    bool signing_is_json;   /* as a Google account is */
    char *project;          /* a Google account's; no secret */
    bool is_quota_project;  /* a user's login names the project that pays */

    char *origin;  /* where it came from, or why there is none */
    char *trouble; /* why it could not be renewed */
    char *recipe;  /* the settings that it was fetched by */

    millis due, renewal; /* by the wall clock: to be fetched, to be minted; 0 for never */
    char *file;          /* one that it was read from */
    uint64_t file_stamp, dotenv_stamp;

    struct secret *retired[MOST_RETIRED]; /* still to be scrubbed; the latest first */
};

/* Says what is wrong with a value that could not be sent as a key. */
MUST_CHECK bool key_check(struct bytes value, struct error *error);

/* Whether a worker would see no difference. */
bool key_equal(const struct key *a, const struct key *b);

/* Makes `key` remember the secrets that it replaces. */
void key_inherit(struct key *key, const struct key *predecessor);

struct key key_copy(const struct key *key); /* without its past */
void key_free(struct key *key);
