/* A project's hermes-egress.yaml. A sandbox or a stranger may have written it, so it is never in
 * force itself: what counts is the text that the user last trusted, which the state folder keeps.
 */
#pragma once

#include "config/config.h"
#include "state/sandbox_spec.h"

/* The real path of `named`; or, if that is NULL, of the project that the current folder is in. */
char *project_folder(const char *named, struct error *error);

/* Each appends the text, which is empty if there is none. The first follows no link. */
MUST_CHECK bool project_file_read(const char *project, struct buf *out, struct error *error);
MUST_CHECK bool project_trusted_read(const char *project, struct buf *out, struct error *error);

/* The caller has the turn. An empty text ends the trust. */
MUST_CHECK bool project_file_write(const char *project, struct bytes text, struct error *error);
MUST_CHECK bool project_trusted_write(const char *project, struct bytes text, struct error *error);

/* Whether the text could be in force, beside the config as it is now. */
MUST_CHECK bool project_text_is_valid(const char *project, struct bytes text, struct error *error);

/* Adds the trusted text to the config. `notices`, which may be NULL, is told if the file differs.
 */
MUST_CHECK bool project_add_trusted(const char *project, struct config *config,
                                    struct strvec *notices, struct error *error);

/* Adds the credentials of its `only`. A project is shared, so one that this user lacks is no
 * error: `notices`, which may be NULL, is told of it. */
void project_list_credentials(const struct config *config, struct strvec *out,
                              struct strvec *notices);

/* Gives a sandbox its project, which may be NULL, and the trusted text. */
MUST_CHECK bool project_fill_spec(const char *project, struct sandbox_spec *spec,
                                  struct error *error);

/* The config with the trusted text of the project that the current folder is in. */
struct config *config_load_here(struct error *error);
