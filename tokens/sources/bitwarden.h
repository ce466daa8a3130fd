/* The secrets of a Bitwarden Secrets Manager project, through its client `bws`. */
#pragma once

#include "config/config.h"
#include "tokens/sources/environment.h"

#define BITWARDEN_TOKEN_VARIABLE "BWS_ACCESS_TOKEN"

/* A zeroed one has not been asked for yet. */
struct bitwarden {
    enum { BITWARDEN_UNASKED, BITWARDEN_LOADED, BITWARDEN_FAILED } state;
    struct variables secrets;
    struct strvec ambiguous; /* names that have more than one value */
    struct error failure;
};

/* Asks once; later calls repeat the outcome. */
MUST_CHECK bool bitwarden_load(struct bitwarden *bitwarden, const struct config *config,
                               const struct key_environment *env, millis time_limit,
                               struct error *error);
MUST_CHECK bool bitwarden_find(const struct bitwarden *bitwarden, strv wanted,
                               struct found_variable *out, struct error *error);
void bitwarden_free(struct bitwarden *bitwarden);

/* NULL if it is not installed. */
char *bitwarden_program(const struct key_environment *env);

/* Adds the places outside PATH where it is looked for, whether it is there or not. */
void bitwarden_places(const struct key_environment *env, struct strvec *out);
