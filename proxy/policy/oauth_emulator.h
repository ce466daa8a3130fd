/* Answers an SDK's request for an access token with the sandbox's own token. The real access token
 * is minted outside, and takes that token's place as any key does. */
#pragma once

#include "proxy/policy/places.h"

/* A granted credential whose token endpoint this request is for, or NULL. */
const struct grant *oauth_emulator_for(const struct inspection *in);

/* Our token: as the client's secret, in Basic or in the body, or inside an assertion. */
bool oauth_emulator_find(const struct head *request, struct bytes body, struct buf *token);
bool token_in_assertion(struct bytes jwt, struct buf *token);

MUST_CHECK bool oauth_emulator_admits(const struct inspection *in, struct bytes token,
                                      struct bytes body);

/* Gives the client back the token that its request holds, which has this entry. */
void oauth_emulator_answer(const struct head *request, struct bytes body,
                           const struct token_entry *entry, struct own_response *out);
