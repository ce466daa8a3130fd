/* The tokens of a sandbox that comes back, such as an agent's, whose saved sessions hold them.
 *
 * Between its runs they are in a file beside its home, and work nowhere. A launcher asks for that
 * by making the file. */
#pragma once

#include "tokens/store/store.h"

MUST_CHECK bool lasting_tokens_enable(const char *sandbox, struct error *error);

/* Gives a new holder those that were kept. The other does nothing unless they are to last. */
void lasting_tokens_restore(struct holder *holder);
void lasting_tokens_keep(const struct holder *holder);

/* For a rotation: every such sandbox gets new ones at its next run. */
void lasting_tokens_forget_all(void);
