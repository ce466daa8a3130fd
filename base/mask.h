/* Keeps keys out of our own messages. A process remembers the keys that it has held, and every
 * error, log line and message to the user is masked by their values. Any thread may call these. */
#pragma once

#include "base/secret.h"

/* `owner` names the credential. Of each owner's keys, the latest 64 KiB are remembered. A short
 * plain word, such as the "ollama" that a local server takes for a key, is not. */
void mask_remember(const char *owner, const struct secret *key);

/* Turns into stars every remembered key in the text, and every piece of one that has 12 bytes or
 * more. So a key that was cut short or wrapped is masked too. */
void mask_keys(char *text, size_t length);

/* The same for one key, which need not be remembered. */
void mask_key(char *text, size_t length, struct bytes key);

/* A command such as `doctor` has not held the keys that the running daemon has. It sets this to a
 * function that has the daemon replace them, for quoting what other programs say. */
extern void (*mask_by_daemon)(struct buf *text);
