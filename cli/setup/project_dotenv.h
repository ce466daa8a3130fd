/* The .env file of the project that we are in, as a place where `setup` and `protect` find keys. */
#pragma once

#include "config/edit.h"
#include "tokens/sources/environment.h"

/* A zeroed one is empty. */
struct project_dotenv {
    char *path;
    struct variables variables;
};

#define AUTO_PROJECT_DOTENV CLEANUP(project_dotenv_free) struct project_dotenv

/* Reads the one in the current folder, or else at the top of its repository. One that git tracks is
 * passed over: it came with a clone, and its key could be a stranger's, who would see our traffic.
 */
void project_dotenv_load(struct project_dotenv *out);
void project_dotenv_free(struct project_dotenv *dotenv);

/* Fails if the file points the provider's clients elsewhere, since the key is then not for the
 * vendor's hosts. */
MUST_CHECK bool project_dotenv_check_endpoint(const struct project_dotenv *dotenv,
                                              const struct provider *provider, const char *name,
                                              struct error *error);

/* Makes the file a credential's source. */
MUST_CHECK bool project_dotenv_bind(const char *path, const char *name, struct config_edit *edit,
                                    struct error *error);
