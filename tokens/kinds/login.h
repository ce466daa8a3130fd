/* A user's login file, which holds a refresh token. A server may replace that token each time it is
 * used (RFC 6749 §6), so one process refreshes at a time, and writes the new token back. */
#pragma once

#include <errno.h>

#include "tokens/key.h"

/* The number of an error after which the refresh token must not be sent again. */
#define LOGIN_SPENT ENOTRECOVERABLE

/* Waits for whoever is refreshing with this file. Closing the result, which may be -1, lets go. */
int login_lock(const char *path);

/* If the server answered `sent` with another token, puts that into the key and its file. Either
 * token may be NULL. */
MUST_CHECK bool login_keep_refresh_token(struct key *key, const char *sent, const char *received,
                                         struct error *error);
