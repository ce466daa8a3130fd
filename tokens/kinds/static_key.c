/* A key that is sent as it is. */
#include "tokens/kinds/kind.h"

static bool read_key(UNUSED const struct config *config, UNUSED const struct credential *credential,
                     const struct fetched *fetched, struct key *key, struct error *error)
{
    struct bytes text = bytes_trim(buf_view(&fetched->text));
    return key_check(text, error) && (key->secret = secret_new(text));
}

const struct credential_ops static_key_ops = {.read = read_key};
