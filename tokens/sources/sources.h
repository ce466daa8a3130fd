/* Reads a key's text from its source: a variable, a file, a login, a command or Bitwarden. The kind
 * of credential decides what the text means. */
#pragma once

#include "config/config.h"
#include "tokens/key.h"
#include "tokens/sources/bitwarden.h"
#include "tokens/sources/environment.h"

/* What the fetches of one round share, so that no file is read and no service asked twice. */
struct sources {
    const struct config *config;
    struct key_environment env;
    bool has_env;
    struct error env_problem; /* why not, once that has been tried */
    struct bitwarden bitwarden;
    struct variables last_dotenv; /* of the latest {dotenv: PATH} */
};

#define AUTO_SOURCES CLEANUP(sources_free) struct sources

/* `shell` is the environment that `start` had. */
MUST_CHECK bool sources_open(struct sources *sources, const struct config *config,
                             const struct variables *shell, struct error *error);

/* The same, but Hermes' .env is read only once a source needs it. */
void sources_open_lazily(struct sources *sources, const struct config *config,
                         const struct variables *shell);
void sources_free(struct sources *sources);

struct fetched {
    struct buf text;
    const struct variables *siblings; /* the set that it was found in, if it was in one */
};

/* Notes in `key` where it looked, whether it succeeds or not. */
MUST_CHECK bool source_fetch(struct sources *sources, const struct source *source, struct key *key,
                             struct fetched *out, struct error *error);
MUST_CHECK bool source_read_file(const char *path, struct key *key, struct buf *out,
                                 struct error *error);

/* A command's words as they are run, with its program's path if there is such a program. */
void source_command_line(const struct config *config, const struct source *source,
                         struct strvec *out);

/* The file of {login: codex}, given the value of this variable. */
#define CODEX_HOME_VARIABLE "CODEX_HOME"
char *source_login_path(struct bytes codex_home);
