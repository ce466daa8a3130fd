/* Keeps keys out of our own messages. A process remembers the keys that it has held, and every
 * error, log line and message to the user is masked by their values. Any thread may call these. */
#pragma once

#include "base/bytes.h"

/* `owner` names the credential. Of each owner's keys, the latest 64 KiB are remembered. */
void mask_remember(const char *owner, struct bytes key);

/* Turns into stars every remembered key in the text, and every piece of one that has 12 bytes or
 * more. So a key that was cut short or wrapped is masked too. */
void mask_keys(char *text, size_t length);

/* The same for one key, which need not be remembered. */
void mask_key(char *text, size_t length, struct bytes key);
