#include "proxy/policy/token_index.h"

#include <sodium.h>
#include <stdlib.h>

/* One block: the entries, then the list of credentials, then the holder's name. */
struct holder_entry {
    struct node node;
    struct minted_holder minted_holder;
    size_t count;
    struct token_entry token_entries[];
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

/* The pointer that leads to the entry, or else the NULL that ends its bucket. */
static struct token_entry **locate(const struct token_index *index, struct token_digest digest)
{
    struct token_entry **at = &index->buckets[digest.low & (index->bucket_count - 1)];
    while (*at && memcmp(&(*at)->digest, &digest, sizeof digest) != 0)
        at = &(*at)->next;
    return at;
}

static void link_entry(struct token_index *index, struct token_entry *entry)
{
    entry->next = NULL;
    *locate(index, entry->digest) = entry;
}

static void make_room(struct token_index *index, size_t more)
{
    if (index->count + more <= index->bucket_count)
        return;
    while (index->bucket_count < index->count + more)
        index->bucket_count = size_max(16, 2 * index->bucket_count);
    free(index->buckets);
    index->buckets = allocate(index->bucket_count * sizeof(struct token_entry *));
    LIST_EACH (struct holder_entry, holder, &index->present, node)
        for (size_t i = 0; i < holder->count; i++)
            link_entry(index, &holder->token_entries[i]);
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

static struct holder_entry *holder_new(struct token_index *index,
                                       const struct holder_tokens *tokens)
{
    size_t listed = strv_count(tokens->minted_for), name_size = strlen(tokens->name) + 1;
    struct holder_entry *holder =
        allocate(sizeof *holder + tokens->count * sizeof(struct token_entry) +
                 (listed + 1) * sizeof(char *) + name_size);
    const char **credentials = (void *)(holder->token_entries + tokens->count);
    holder->minted_holder.name = memcpy(credentials + listed + 1, tokens->name, name_size);
    holder->minted_holder.credentials = credentials;
    holder->minted_holder.has_budget = tokens->has_budget;
    for (size_t i = 0; i < listed; i++)
        credentials[i] = credential_named(index, tokens->minted_for[i]);

    make_room(index, tokens->count);
    for (size_t i = 0; i < tokens->count; i++) {
        if (token_index_get(index, tokens->token_entries[i].digest))
            continue;
        struct token_entry *entry = &holder->token_entries[holder->count++];
        *entry = tokens->token_entries[i];
        entry->credential = credential_named(index, entry->credential);
        entry->minted_holder = tokens->minted_for ? &holder->minted_holder : NULL;
        link_entry(index, entry);
        index->expiring += entry->expires != 0;
    }
    index->count += holder->count;
    return holder;
}

static void withdraw(struct token_index *index, struct holder_entry *holder)
{
    for (const struct token_entry *entry = holder->token_entries;
         entry < holder->token_entries + holder->count; entry++) {
        *locate(index, entry->digest) = entry->next;
        index->expiring -= entry->expires != 0;
    }
    index->count -= holder->count;
    table_remove(&index->holders, bytes_of(holder->minted_holder.name));
    list_append(&index->replaced, &holder->node);
}

void token_index_put(struct token_index *index, const struct holder_tokens *tokens)
{
    struct holder_entry *holder = table_get(&index->holders, bytes_of(tokens->name));
    if (holder)
        withdraw(index, holder);
    if (tokens->count == 0)
        return;
    holder = holder_new(index, tokens);
    table_add(&index->holders, bytes_of(holder->minted_holder.name), holder);
    list_append(&index->present, &holder->node);
}

static void free_entries(struct list *entries)
{
    LIST_EACH (struct holder_entry, holder, entries, node) {
        list_remove(&holder->node);
        free(holder);
    }
}

void token_index_release_replaced(struct token_index *index)
{
    free_entries(&index->replaced);
}

const struct token_entry *token_index_get(const struct token_index *index,
                                          struct token_digest digest)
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
