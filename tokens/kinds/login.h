/* A user's login file, which holds a refresh token. A server may replace that token each time it is
 * used (RFC 6749 §6), so one process refreshes at a time, and writes the new token back. */
#pragma once

#include <errno.h>

#include "base/json.h"
#include "tokens/key.h"

/* The number of an error after which the refresh token must not be sent again. */
#define LOGIN_SPENT ENOTRECOVERABLE

/* Waits for whoever is refreshing with this file. Closing the result, which may be -1, lets go. */
int login_lock(const char *path);

MUST_CHECK bool login_can_be_saved(const struct key *key, struct error *error);

/* Replaces the key's file, and its `signing`. */
MUST_CHECK bool login_save(struct key *key, cJSON *login, struct error *error);

/* As json_add_text(), but the old value is wiped. */
void login_replace_token(cJSON *object, const char *name, const char *token);

/* If the server answered `sent` with another token, puts that into the key and its file. Either
 * token may be NULL. */
MUST_CHECK bool login_keep_refresh_token(struct key *key, const char *sent, const char *received,
                                         struct error *error);
