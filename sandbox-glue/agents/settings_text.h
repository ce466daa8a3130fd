/* Takes the secrets out of an agent's settings or instructions, whatever their format. */
#pragma once

#include "base/strvec.h"

/* Drops each word with the look of a key, and each password in a URL. With `is_settings`, it also
 * empties each value whose name suggests a secret. Tokens stay. True if it dropped anything. */
bool settings_text_clean(struct bytes text, bool is_settings, struct buf *out);
