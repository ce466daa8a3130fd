/* Hermes' .env file, in the grammar of python-dotenv, which is what Hermes reads it with. */
#pragma once

#include "base/error.h"
#include "base/secret.h"
#include "config/variables.h"

/* `shell` supplies ${NAME} where the file itself does not. Lines that make no sense are skipped. */
MUST_CHECK bool dotenv_parse(struct bytes file, const struct variables *shell,
                             struct variables *out, struct error *error);

/* A file that is not there is empty. */
MUST_CHECK bool dotenv_load(const char *path, const struct variables *shell, struct variables *out,
                            struct error *error);

/* Gives `name` a value, keeping the rest of the file, and makes the file private. With a NULL
 * value, removes the lines that set it. */
MUST_CHECK bool dotenv_save(const char *path, const char *name, const struct bytes *value,
                            struct error *error);

/* The same for a key. */
MUST_CHECK bool dotenv_save_secret(const char *path, const char *name, const struct secret *secret,
                                   struct error *error);

/* Consumes one statement of a text from text_normalize(), and the rest of its last line. True if it
 * gives a name a value, whose references are left as they are. */
bool dotenv_next_binding(struct bytes *text, struct bytes *name, struct buf *value);
