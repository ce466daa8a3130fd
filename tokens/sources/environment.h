/* The variables that keys are looked up in: Hermes' .env, then a shell's environment. */
#pragma once

#include "base/error.h"
#include "config/variables.h"

struct key_environment {
    struct variables dotenv;
    uint64_t dotenv_stamp; /* from before it was read */
    const struct variables *shell;
};

#define AUTO_KEY_ENVIRONMENT CLEANUP(key_environment_free) struct key_environment

MUST_CHECK bool key_environment_load(struct key_environment *env, const struct variables *shell,
                                     struct error *error);
void key_environment_free(struct key_environment *env);

struct found_variable {
    const char *name;
    struct bytes value;
    bool in_dotenv;
};

/* The first of `variables` that has a value. */
bool key_environment_find(const struct key_environment *env, strv variables,
                          struct found_variable *out);
bool variables_find(const struct variables *set, strv variables, struct found_variable *out);

/* All of it, for a program that fetches a key. */
void key_environment_export(const struct key_environment *env, struct strvec *out);
