#include "proxy/policy/token_index.h"

#include <stdlib.h>

/* One block: the passes, then the list of credentials, then the texts that they point to. */
struct entry {
    struct node node;
    struct bearer bearer;
    size_t count;
    struct pass passes[];
};

static const char *credential_named(struct token_index *index, const char *name)
{
    char *kept = table_get(&index->credentials, bytes_of(name));
    if (!kept) {
        kept = arena_copy(&index->arena, bytes_of(name));
        table_add(&index->credentials, bytes_of(kept), kept);
    }
    return kept;
}

static const char *keep_text(char **room, struct bytes text)
{
    const char *kept = memcpy(*room, text.ptr, text.len);
    *room += text.len + 1;
    return kept;
}

static struct entry *entry_new(struct token_index *index, const struct holder_tokens *tokens)
{
    size_t listed = names_count(tokens->minted_for), text_size = strlen(tokens->name) + 1;
    for (size_t i = 0; i < tokens->count; i++)
        text_size += tokens->passes[i].token.len + 1;

    struct entry *entry = allocate(sizeof *entry + tokens->count * sizeof(struct pass) +
                                   (listed + 1) * sizeof(char *) + text_size);
    const char **credentials = (void *)(entry->passes + tokens->count);
    char *room = (char *)(credentials + listed + 1);
    entry->bearer = (struct bearer){keep_text(&room, bytes_of(tokens->name)), credentials};
    for (size_t i = 0; i < listed; i++)
        credentials[i] = credential_named(index, tokens->minted_for[i]);

    for (size_t i = 0; i < tokens->count; i++) {
        struct pass *pass = &entry->passes[entry->count];
        *pass = tokens->passes[i];
        if (table_get(&index->passes, pass->token))
            continue;
        pass->token.ptr = keep_text(&room, pass->token);
        pass->credential = credential_named(index, pass->credential);
        pass->bearer = tokens->minted_for ? &entry->bearer : NULL;
        table_add(&index->passes, pass->token, pass);
        index->expiring += pass->expires != 0;
        entry->count++;
    }
    return entry;
}

static void withdraw(struct token_index *index, struct entry *entry)
{
    for (size_t i = 0; i < entry->count; i++) {
        table_remove(&index->passes, entry->passes[i].token);
        index->expiring -= entry->passes[i].expires != 0;
    }
    table_remove(&index->holders, bytes_of(entry->bearer.name));
    list_append(&index->replaced, &entry->node);
}

void token_index_put(struct token_index *index, const struct holder_tokens *tokens)
{
    struct entry *entry = table_get(&index->holders, bytes_of(tokens->name));
    if (entry)
        withdraw(index, entry);
    if (tokens->count == 0)
        return;
    entry = entry_new(index, tokens);
    table_add(&index->holders, bytes_of(entry->bearer.name), entry);
    list_append(&index->present, &entry->node);
}

static void free_entries(struct list *entries)
{
    LIST_EACH (struct entry, entry, entries, node) {
        list_remove(&entry->node);
        free(entry);
    }
}

void token_index_release_replaced(struct token_index *index)
{
    free_entries(&index->replaced);
}

const struct pass *token_index_get(const struct token_index *index, struct bytes token)
{
    return table_get(&index->passes, token);
}

void token_index_free(struct token_index *index)
{
    free_entries(&index->present);
    free_entries(&index->replaced);
    table_free(&index->passes);
    table_free(&index->holders);
    table_free(&index->credentials);
    arena_free(&index->arena);
    index->expiring = 0;
}
