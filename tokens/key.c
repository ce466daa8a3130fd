#include "tokens/key.h"

#include <stdlib.h>

#include "tokens/token.h"

static bool is_key_byte(int c)
{
    return is_visible(c) || c == ' ';
}

bool key_check(struct bytes value, struct error *error)
{
    if (value.len == 0)
        return fail(error, "it is empty");
    if (value.len > LONGEST_KEY)
        return fail(error, "it is longer than the limit of 16 KiB, so it cannot be a key");
    if (!bytes_all(value, is_key_byte))
        return fail(error, "it holds a line break, a curly quote or another character that is not "
                           "plain ASCII; copy the key again");
    if (token_appears_in(value))
        return fail(error, "it is one of our tokens, not a key; was the output of `hermes-egress "
                           "env` loaded here? Put the real key in Hermes' .env");
    return true;
}

bool key_equal(const struct key *a, const struct key *b)
{
    return secret_equal(a->secret, b->secret) && secret_equal(a->signing, b->signing) &&
           secret_equal(a->session, b->session);
}

static void retire(struct key *key, const struct secret *old)
{
    if (!old || secret_equal(old, key->secret) || secret_equal(old, key->signing) ||
        secret_equal(old, key->session))
        return;
    for (size_t i = 0; i < MOST_RETIRED && !secret_equal(old, key->retired[i]); i++)
        if (!key->retired[i]) {
            key->retired[i] = secret_copy(old);
            return;
        }
}

/* A Google account is left out: it starts as any JSON does, so seeking it would delay streams. */
void key_inherit(struct key *key, const struct key *predecessor)
{
    retire(key, predecessor->secret);
    retire(key, predecessor->session);
    if (predecessor->signing && !predecessor->signing_is_json)
        retire(key, predecessor->signing);
    for (size_t i = 0; i < MOST_RETIRED; i++)
        retire(key, predecessor->retired[i]);
}

struct key key_copy(const struct key *key)
{
    struct key copy = *key;
    copy.secret = secret_copy(key->secret);
    copy.signing = secret_copy(key->signing);
    copy.session = secret_copy(key->session);
    copy.project = string_copy(key->project);
    copy.origin = string_copy(key->origin);
    copy.trouble = string_copy(key->trouble);
    copy.recipe = string_copy(key->recipe);
    copy.file = string_copy(key->file);
    memset(copy.retired, 0, sizeof copy.retired);
    return copy;
}

void key_free(struct key *key)
{
    secret_free(key->secret);
    secret_free(key->signing);
    secret_free(key->session);
    free(key->project);
    free(key->origin);
    free(key->trouble);
    free(key->recipe);
    free(key->file);
    for (size_t i = 0; i < MOST_RETIRED; i++)
        secret_free(key->retired[i]);
    *key = (struct key){0};
}
