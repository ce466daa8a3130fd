#include "tokens/kinds/kind.h"

#include "base/file.h"
#include "state/folder.h"

static const struct credential_ops *const kinds[] = {
    [KEY_PLAIN] = &static_key_ops,   [KEY_AWS] = &aws_ops,     [KEY_GOOGLE] = &google_ops,
    [KEY_OAUTH] = &oauth_client_ops, [KEY_CODEX] = &codex_ops,
};

const struct credential_ops *credential_ops(enum key_kind kind)
{
    return kinds[kind];
}

void credential_list_minting_secrets(const struct credential *credential, const struct key *key,
                                     struct secret *out[MOST_MINTING_SECRETS])
{
    const struct credential_ops *ops = kinds[credential->kind];
    for (size_t i = 0; i < MOST_MINTING_SECRETS; i++)
        out[i] = NULL;
    if (ops->list_minting_secrets && key->signing)
        ops->list_minting_secrets(key, out);
}

bool stand_ins_complete(struct strvec *variables, const char *project, struct stand_in_place place,
                        struct error *error)
{
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (kinds[i]->add_stand_in && !kinds[i]->add_stand_in(variables, project, place, error))
            return false;
    return true;
}

void stand_ins_remove(const char *holder)
{
    AUTO_STRING *folder = path_join(state_path(STATE_STAND_INS), holder);
    folder_remove(folder);
}
