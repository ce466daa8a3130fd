#include "tokens/store/store.h"

#include <stdlib.h>

#include "tokens/token.h"

struct issued_token *holder_issue(struct holder *holder, const char *credential, char *token)
{
    struct issued_token *issued = NEW(struct issued_token);
    issued->credential = string_copy(credential);
    issued->token = token;
    list_append(&holder->tokens, &issued->node);
    return issued;
}

static void withdraw(struct issued_token *issued)
{
    list_remove(&issued->node);
    free(issued->credential);
    free(issued->token);
    free(issued);
}

static void drop(struct token_store *store, struct holder *holder)
{
    if (!holder)
        return;
    LIST_EACH (struct issued_token, issued, &holder->tokens, node)
        withdraw(issued);
    table_remove(&store->by_name, bytes_of(holder->name));
    list_remove(&holder->node);
    free(holder->name);
    free(holder->backend);
    free(holder->budget);
    strvec_free(&holder->only);
    free(holder);
    store->changed = true;
}

const char *holder_token(const struct holder *holder, const char *credential)
{
    if (holder)
        LIST_EACH (struct issued_token, issued, &holder->tokens, node)
            if (!issued->retires && string_is(issued->credential, credential))
                return issued->token;
    return NULL;
}

bool holder_is_minted(const struct holder *holder)
{
    return holder && !holder->backend && !string_is(holder->name, SHARED_HOLDER);
}

bool holder_has_expired(const struct holder *holder)
{
    return holder->expires && holder->expires <= clock_wall();
}

/* NULL for all credentials. */
static strv limit_of(const struct holder *holder, const struct config *config)
{
    return holder->is_limited ? strvec_items(&holder->only)
           : holder->backend  ? config->sandbox.only
                              : NULL;
}

bool holder_may_use(const struct holder *holder, const struct config *config,
                    const struct credential *credential)
{
    strv only = limit_of(holder, config);
    for (strv name = only; name && *name; name++)
        if (strv_has(credential->variables, bytes_of(*name)))
            return true;
    return !only;
}

millis holder_token_end(const struct holder *holder, const struct issued_token *issued)
{
    return clock_sooner(holder->expires, issued->retires);
}

static bool tokens_equal(const struct node *a, const struct node *b)
{
    for (; a && b; a = a->next, b = b->next) {
        const struct issued_token *ours = OWNER(a, struct issued_token, node);
        const struct issued_token *theirs = OWNER(b, struct issued_token, node);
        if (!string_is(ours->token, theirs->token) || ours->retires != theirs->retires ||
            !string_is(ours->credential, theirs->credential))
            return false;
    }
    return !a && !b;
}

bool holder_equal(const struct holder *a, const struct holder *b)
{
    if (!a || !b || a->is_limited != b->is_limited || a->only.count != b->only.count)
        return false;
    for (size_t i = 0; i < a->only.count; i++)
        if (!string_is(a->only.items[i], b->only.items[i]))
            return false;
    return a->expires == b->expires && a->created == b->created &&
           bytes_equal(bytes_of(a->budget), bytes_of(b->budget)) &&
           bytes_equal(bytes_of(a->backend), bytes_of(b->backend)) &&
           tokens_equal(a->tokens.first, b->tokens.first);
}

struct holder *token_store_find(const struct token_store *store, const char *name)
{
    return table_get(&store->by_name, bytes_of(name));
}

struct holder *token_store_add(struct token_store *store, const char *name, const char *backend)
{
    struct holder *holder = NEW(struct holder);
    holder->name = string_copy(name);
    holder->backend = string_copy(backend);
    drop(store, token_store_find(store, name));
    list_append(&store->holders, &holder->node);
    table_add(&store->by_name, bytes_of(holder->name), holder);
    store->changed = true;
    return holder;
}

static void limit(struct holder *holder, strv only)
{
    strvec_free(&holder->only);
    strvec_add_all(&holder->only, only);
    holder->is_limited = only;
}

struct holder *token_store_add_copy(struct token_store *store, const struct holder *holder)
{
    struct holder *copy = token_store_add(store, holder->name, holder->backend);
    limit(copy, holder->is_limited ? strvec_items(&holder->only) : NULL);
    copy->expires = holder->expires;
    copy->budget = string_copy(holder->budget);
    copy->created = holder->created;
    copy->is_removed = holder->is_removed;
    LIST_EACH (struct issued_token, issued, &holder->tokens, node)
        holder_issue(copy, issued->credential, string_copy(issued->token))->retires =
            issued->retires;
    return copy;
}

void token_edits_remove(struct token_store *edits, const char *name)
{
    token_store_add(edits, name, NULL)->is_removed = true;
}

void token_store_apply(struct token_store *store, const struct token_store *edits)
{
    LIST_EACH (struct holder, edit, &edits->holders, node) {
        if (edit->is_removed)
            drop(store, token_store_find(store, edit->name));
        else
            token_store_add_copy(store, edit);
    }
}

void token_store_compare(const struct token_store *a, const struct token_store *b,
                         struct strvec *differing)
{
    LIST_EACH (struct holder, holder, &a->holders, node)
        if (!holder_equal(holder, token_store_find(b, holder->name)))
            STRVEC_ADD(differing, holder->name);
    LIST_EACH (struct holder, holder, &b->holders, node)
        if (!token_store_find(a, holder->name))
            STRVEC_ADD(differing, holder->name);
}

/* The stand-in for a minted key has no prefix, so that it can be found wherever an SDK puts it. */
static char *token_for(const struct credential *credential, struct bytes key)
{
    return credential_ops(credential->kind)->mint ? token_mint(NULL, NO_BYTES)
                                                  : token_mint(credential->provider, key);
}

static char *token_for_key(const struct credential *credential, const struct secret *key)
{
    AUTO_BUF text = {.care = BUF_WIPED};
    secret_write(key, &text);
    return token_for(credential, buf_view(&text));
}

void holder_mint(struct holder *holder, const struct credential *credential, const char *model)
{
    holder_issue(holder, credential->name,
                 model ? token_mint_like(model) : token_for(credential, NO_BYTES));
}

static void index_by_variable(const struct config *config, struct table *out)
{
    for (size_t i = 0; i < config->credentials.count; i++)
        for (strv variable = config->credentials.items[i].variables; *variable; variable++)
            if (!table_get(out, bytes_of(*variable)))
                table_add(out, bytes_of(*variable), &config->credentials.items[i]);
}

static bool reconcile(struct holder *holder, const struct config *config,
                      const struct table *by_variable, const struct keyring *keyring)
{
    const struct credential *credentials = config->credentials.items, *credential;
    struct {
        bool is_listed, has_token;
    } *states = allocate(config->credentials.count * sizeof *states);
    strv only = limit_of(holder, config);
    for (strv name = only; name && *name; name++)
        if ((credential = table_get(by_variable, bytes_of(*name))))
            states[credential - credentials].is_listed = true;

    size_t count = holder->tokens.count;
    LIST_EACH (struct issued_token, issued, &holder->tokens, node) {
        credential = table_get(by_variable, bytes_of(issued->credential));
        if (!credential || !string_is(credential->name, issued->credential) ||
            (only && !states[credential - credentials].is_listed) ||
            (issued->retires && issued->retires <= clock_wall()))
            withdraw(issued);
        else
            states[credential - credentials].has_token |= !issued->retires;
    }

    size_t kept = holder->tokens.count;
    for (size_t i = 0; i < keyring->count; i++) {
        const struct secret *key = keyring->keys[i].secret;
        if (key && !states[i].has_token && (!only || states[i].is_listed))
            holder_issue(holder, credentials[i].name, token_for_key(&credentials[i], key));
    }
    free(states);
    return kept != count || kept != holder->tokens.count;
}

bool holder_reconcile(struct holder *holder, const struct config *config,
                      const struct keyring *keyring)
{
    AUTO_TABLE by_variable = {0};
    index_by_variable(config, &by_variable);
    return reconcile(holder, config, &by_variable, keyring);
}

void token_store_reconcile(struct token_store *store, const struct config *config,
                           const struct keyring *keyring)
{
    AUTO_TABLE by_variable = {0};
    index_by_variable(config, &by_variable);
    if (!token_store_find(store, SHARED_HOLDER))
        token_store_add(store, SHARED_HOLDER, NULL);
    LIST_EACH (struct holder, holder, &store->holders, node)
        store->changed |= reconcile(holder, config, &by_variable, keyring);
}

char *token_store_basis(const struct config *config, const struct keyring *keyring)
{
    AUTO_BUF text = {0};
    for (size_t i = 0; i < keyring->count; i++) {
        strv_join(config->credentials.items[i].variables, " ", &text);
        buf_add_text(&text, keyring->keys[i].secret ? " +\n" : " -\n");
    }
    strv_join(config->sandbox.only ? config->sandbox.only : STRV("*"), " ", &text);
    return string_copy(buf_string(&text));
}

/* With an `end` of 0, the old tokens stop at once. */
static size_t rotate(struct holder *holder, millis end)
{
    size_t count = 0, left = holder->tokens.count;
    LIST_EACH (struct issued_token, issued, &holder->tokens, node) {
        if (left-- == 0)
            break; /* the new ones follow */
        if (!issued->retires) {
            holder_issue(holder, issued->credential, token_mint_like(issued->token));
            count++;
        }
        issued->retires = clock_sooner(issued->retires, end);
        if (end <= clock_wall())
            withdraw(issued);
    }
    return count;
}

size_t holder_rotate(struct holder *holder, millis grace)
{
    return rotate(holder, grace ? clock_wall() + grace : 0);
}

size_t token_store_rotate(struct token_store *store, millis grace)
{
    size_t count = 0;
    LIST_EACH (struct holder, holder, &store->holders, node)
        count += holder_rotate(holder, grace);
    store->changed = true;
    return count;
}

void holder_scope(struct holder *holder, strv only, millis expires)
{
    limit(holder, only);
    if (holder->expires != expires)
        rotate(holder, clock_sooner(holder->expires, expires));
    holder->expires = expires;
}

void token_store_clear(struct token_store *store)
{
    LIST_EACH (struct holder, holder, &store->holders, node)
        drop(store, holder);
    table_free(&store->by_name);
}

void token_store_free(struct token_store *store)
{
    if (store)
        token_store_clear(store);
    free(store);
}

void token_store_release(struct token_store **store)
{
    token_store_free(*store);
    *store = NULL;
}
