#include "proxy/policy/token_index.h"

#include <sodium.h>
#include <stdlib.h>

/* One block: the passes, then the list of credentials, then the holder's name. */
struct entry {
    struct node node;
    struct bearer bearer;
    size_t count;
    struct pass passes[];
};

struct token_digest token_digest(struct bytes token)
{
    static unsigned char key[crypto_shorthash_siphashx24_KEYBYTES];
    static bool has_key;
    if (!has_key)
        randombytes_buf(key, sizeof key);
    has_key = true;

    struct token_digest digest;
    _Static_assert(sizeof digest == crypto_shorthash_siphashx24_BYTES, "a digest's size");
    crypto_shorthash_siphashx24((unsigned char *)&digest, (const unsigned char *)token.ptr,
                                token.len, key);
    return digest;
}

/* The pointer that leads to the pass, or else the NULL that ends its bucket. */
static struct pass **locate(const struct token_index *index, struct token_digest digest)
{
    struct pass **at = &index->buckets[digest.low & (index->bucket_count - 1)];
    while (*at && memcmp(&(*at)->digest, &digest, sizeof digest) != 0)
        at = &(*at)->next;
    return at;
}

static void link_pass(struct token_index *index, struct pass *pass)
{
    pass->next = NULL;
    *locate(index, pass->digest) = pass;
}

static void make_room(struct token_index *index, size_t more)
{
    if (index->count + more <= index->bucket_count)
        return;
    while (index->bucket_count < index->count + more)
        index->bucket_count = size_max(16, 2 * index->bucket_count);
    free(index->buckets);
    index->buckets = allocate(index->bucket_count * sizeof(struct pass *));
    LIST_EACH (struct entry, entry, &index->present, node)
        for (size_t i = 0; i < entry->count; i++)
            link_pass(index, &entry->passes[i]);
}

static const char *credential_named(struct token_index *index, const char *name)
{
    char *kept = table_get(&index->credentials, bytes_of(name));
    if (!kept) {
        kept = arena_copy(&index->arena, bytes_of(name));
        table_add(&index->credentials, bytes_of(kept), kept);
    }
    return kept;
}

static struct entry *entry_new(struct token_index *index, const struct holder_tokens *tokens)
{
    size_t listed = names_count(tokens->minted_for), name_size = strlen(tokens->name) + 1;
    struct entry *entry = allocate(sizeof *entry + tokens->count * sizeof(struct pass) +
                                   (listed + 1) * sizeof(char *) + name_size);
    const char **credentials = (void *)(entry->passes + tokens->count);
    entry->bearer.name = memcpy(credentials + listed + 1, tokens->name, name_size);
    entry->bearer.credentials = credentials;
    for (size_t i = 0; i < listed; i++)
        credentials[i] = credential_named(index, tokens->minted_for[i]);

    make_room(index, tokens->count);
    for (size_t i = 0; i < tokens->count; i++) {
        if (token_index_get(index, tokens->passes[i].digest))
            continue;
        struct pass *pass = &entry->passes[entry->count++];
        *pass = tokens->passes[i];
        pass->credential = credential_named(index, pass->credential);
        pass->bearer = tokens->minted_for ? &entry->bearer : NULL;
        link_pass(index, pass);
        index->expiring += pass->expires != 0;
    }
    index->count += entry->count;
    return entry;
}

static void withdraw(struct token_index *index, struct entry *entry)
{
    for (const struct pass *pass = entry->passes; pass < entry->passes + entry->count; pass++) {
        *locate(index, pass->digest) = pass->next;
        index->expiring -= pass->expires != 0;
    }
    index->count -= entry->count;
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

const struct pass *token_index_get(const struct token_index *index, struct token_digest digest)
{
    return index->buckets ? *locate(index, digest) : NULL;
}

void token_index_free(struct token_index *index)
{
    free_entries(&index->present);
    free_entries(&index->replaced);
    free(index->buckets);
    table_free(&index->holders);
    table_free(&index->credentials);
    arena_free(&index->arena);
    *index = (struct token_index){0};
}
