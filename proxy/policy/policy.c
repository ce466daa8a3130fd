#include "proxy/policy/policy.h"

#include <stdlib.h>

#include "tokens/token.h"

struct policy *policy_new(struct config *config)
{
    struct policy *policy = NEW(struct policy);
    policy->references = 1;
    policy->config = config;
    policy->grants = ARENA_NEW(&policy->arena, struct grant, config->credentials.count);
    for (size_t i = 0; i < config->credentials.count; i++) {
        struct grant *grant = &policy->grants[i];
        grant->credential = &config->credentials.items[i];
        table_add(&policy->grants_by_name, bytes_of(grant->credential->name), grant);
    }
    return policy;
}

static struct needles *needles_of(struct grant *grant)
{
    if (!grant->needles)
        grant->needles = shared_needles_new();
    return &grant->needles->needles;
}

void grant_add_retired(struct grant *grant, struct bytes key)
{
    const struct credential *credential = grant->credential;
    needles_add_key(needles_of(grant), key,
                    credential ? key_public_prefix(credential->provider, key).len : 0);
}

void grant_set_key(struct grant *grant, struct bytes key)
{
    grant->key = secret_new(key);
    grant_add_retired(grant, key);
}

void grant_set_signing(struct grant *grant, struct bytes signing, struct bytes session)
{
    grant->signing = secret_new(signing);
    grant->session = session.len ? secret_new(session) : NULL;
    needles_add_key(needles_of(grant), signing, 0);
    needles_add_key(needles_of(grant), session, 0);
    needles_add_hex_dump(needles_of(grant), session);
}

void grant_share_keys(struct grant *grant, const struct grant *from)
{
    grant->key = secret_copy(from->key);
    grant->signing = secret_copy(from->signing);
    grant->session = secret_copy(from->session);
    grant->needles = shared_needles_hold(from->needles);
}

void grant_clear(struct grant *grant)
{
    secret_release(&grant->key);
    secret_release(&grant->signing);
    secret_release(&grant->session);
    shared_needles_drop(&grant->needles);
}

void policy_add_key(struct policy *policy, size_t credential, struct bytes key)
{
    grant_set_key(&policy->grants[credential], key);
}

const struct grant *policy_grant(const struct policy *policy, const char *credential)
{
    return table_get(&policy->grants_by_name, bytes_of(credential));
}

const struct pass *policy_token(const struct policy *policy, struct bytes token)
{
    return policy_pass(policy, token_digest(token));
}

const struct pass *policy_pass(const struct policy *policy, struct token_digest digest)
{
    const struct pass *pass = policy->tokens ? token_index_get(policy->tokens, digest) : NULL;
    if (!pass || (pass->expires && pass->expires <= clock_wall()))
        return NULL;
    const struct grant *grant = policy_grant(policy, pass->credential);
    return grant && grant->key ? pass : NULL;
}

/* What a site is filed under: its port, whether it is a wildcard, and the rest of its pattern. */
struct site_key {
    char data[3 + HOST_MAX];
};

static struct bytes site_key(struct site_key *key, bool wild, struct bytes name, uint16_t port)
{
    key->data[0] = (char)(port >> 8);
    key->data[1] = (char)(port & 0xff);
    key->data[2] = wild ? '*' : '=';
    memcpy(key->data + 3, name.ptr, name.len);
    return bytes_at(key->data, 3 + name.len);
}

/* The nearest wildcard site over `name`, which this shortens to that wildcard's parent. */
static struct site *next_wildcard(const struct policy *policy, struct bytes *name, uint16_t port)
{
    struct site_key key;
    struct site *site = NULL;
    while (!site && name->len) {
        bytes_cut(name, '.');
        site = table_get(&policy->sites, site_key(&key, true, *name, port));
    }
    return site;
}

const struct site *policy_site(const struct policy *policy, const struct host *host)
{
    struct site_key key;
    struct bytes name = bytes_of(host->name);
    const struct site *site = table_get(&policy->sites, site_key(&key, false, name, host->port));
    return site ? site : next_wildcard(policy, &name, host->port);
}

static struct bytes without_wildcard(const char *pattern)
{
    struct bytes name = bytes_of(pattern);
    if (bytes_skip(&name, "*"))
        bytes_skip(&name, ".");
    return name;
}

static struct site *ensure_site(struct policy *policy, const char *pattern, uint16_t port)
{
    struct site_key space;
    struct bytes key = site_key(&space, pattern[0] == '*', without_wildcard(pattern), port);
    struct site *site = table_get(&policy->sites, key);
    if (site)
        return site;

    site = ARENA_NEW(&policy->arena, struct site, 1);
    site->pattern = pattern;
    site->port = port;
    list_append(&policy->site_list, &site->node);
    table_add(&policy->sites, bytes_at(arena_copy(&policy->arena, key), key.len), site);
    return site;
}

static void append_rule(struct policy *policy, struct site *site, struct rule rule)
{
    struct rule **end = rule.grant ? &site->grants : &site->allowances;
    for (; *end; end = &(*end)->next)
        if (rule.grant && (*end)->grant == rule.grant)
            return;
    *end = ARENA_NEW(&policy->arena, struct rule, 1);
    **end = (struct rule){rule.grant, rule.allowance, NULL};
}

static void add_rule(struct policy *policy, const struct host *host, struct rule rule)
{
    const uint16_t ports[] = {host->port ? host->port : PORT_HTTPS, host->port ? 0 : PORT_HTTP};
    for (size_t i = 0; i < COUNT(ports) && ports[i]; i++) {
        struct site *site = ensure_site(policy, host->name, ports[i]);
        site->takes_keys |= rule.grant != NULL;
        site->is_tunnel |= rule.allowance && rule.allowance->is_tunnel;
        policy->has_tunnels |= site->is_tunnel;
        append_rule(policy, site, rule);
    }
}

void policy_add_host(struct policy *policy, const struct host *host)
{
    struct allowance *entry = ARENA_NEW(&policy->arena, struct allowance, 1);
    entry->host = *host;
    add_rule(policy, &entry->host, (struct rule){.allowance = entry});
}

void policy_add_host_port(struct policy *policy, uint16_t port)
{
    struct allowance *entry = ARENA_NEW(&policy->arena, struct allowance, 1);
    *entry = (struct allowance){{"localhost", port}, .is_tunnel = true};
    add_rule(policy, &entry->host, (struct rule){.allowance = entry});
    ensure_site(policy, entry->host.name, port)->is_host_port = true;
}

static void add_each_once(struct words *words, names list)
{
    for (; list && *list; list++)
        words_add_once(words, bytes_of(*list));
}

static void guard_places(struct site *site, const struct places *places)
{
    add_each_once(&site->guarded.headers, places->headers);
    add_each_once(&site->guarded.query, places->query);
    add_each_once(&site->guarded.body, places->body);
    add_each_once(&site->guarded.path, places->path);
    add_each_once(&site->guarded.subprotocol, places->subprotocol);
}

static void guard_known_places(struct site *site)
{
    for (size_t i = 0; i < catalogue_size; i++)
        for (names host = catalogue[i].hosts; host && *host; host++)
            if (host_name_matches(site->pattern, *host)) {
                guard_places(site, &catalogue[i].places);
                guard_places(site, &catalogue[i].also_reads);
            }
}

static bool keeps_files(const struct site *site)
{
    for (size_t i = 0; i < catalogue_size; i++)
        if (string_is(catalogue[i].file_host, site->pattern))
            return true;
    return false;
}

static void finish_site(struct policy *policy, struct site *site)
{
    struct bytes name = without_wildcard(site->pattern);
    for (const struct site *above; (above = next_wildcard(policy, &name, site->port));)
        for (const struct rule *rule = above->grants; rule; rule = rule->next)
            append_rule(policy, site, *rule);
    if (!site->grants)
        return;

    words_add(&site->guarded.headers, BYTES("Authorization"));
    guard_known_places(site);
    site->admits_foreign_keys = true;
    for (const struct rule *rule = site->grants; rule; rule = rule->next) {
        const struct credential *credential = rule->grant->credential;
        guard_places(site, &credential->places);
        if (credential->provider && credential->kind != KEY_PLAIN)
            guard_places(site, &credential->provider->also_reads);
        site->admits_foreign_keys &= credential->allows_foreign_keys;
    }
    if (keeps_files(site))
        words_free(&site->guarded.body);
}

static void include(struct shared_needles **whole, const struct grant *grant)
{
    if (!grant->needles || grant->needles->needles.count == 0)
        return;
    if (!*whole)
        *whole = shared_needles_new();
    shared_needles_include(*whole, grant->needles);
}

static void collect_needles(const struct policy *policy, struct site *site)
{
    shared_needles_drop(&site->needles);
    shared_needles_drop(&site->needles_via_parent);
    include(&site->needles_via_parent, &policy->parent);
    for (const struct rule *rule = site->grants; rule; rule = rule->next) {
        include(&site->needles, rule->grant);
        include(&site->needles_via_parent, rule->grant);
    }
}

void policy_index_keys(struct policy *policy)
{
    needles_return(&policy->needles);
    policy->has_minted_keys = false;
    for (size_t i = 0; i < policy->config->credentials.count; i++) {
        const struct grant *grant = &policy->grants[i];
        policy->has_minted_keys |= grant->key && key_kind_is_minted(grant->credential->kind);
        if (grant->needles)
            needles_borrow(&policy->needles, &grant->needles->needles);
    }
    LIST_EACH (struct site, site, &policy->site_list, node)
        if (site->grants)
            collect_needles(policy, site);
}

struct shared_needles *policy_needles(const struct policy *policy, const struct site *site,
                                      bool via_parent)
{
    return !via_parent    ? site->needles
           : site->grants ? site->needles_via_parent
                          : policy->parent.needles;
}

void policy_seal(struct policy *policy)
{
    const struct config *config = policy->config;
    for (size_t i = 0; i < config->credentials.count; i++) {
        const struct host_list *hosts = &config->credentials.items[i].hosts;
        for (size_t j = 0; j < hosts->count; j++)
            add_rule(policy, &hosts->items[j], (struct rule){.grant = &policy->grants[i]});
    }
    for (size_t i = 0; i < config->allow.count; i++)
        add_rule(policy, &config->allow.items[i].host,
                 (struct rule){.allowance = &config->allow.items[i]});

    LIST_EACH (struct site, site, &policy->site_list, node)
        finish_site(policy, site);
    policy_index_keys(policy);
}

bool site_has_grant(const struct site *site, const struct grant *grant)
{
    for (const struct rule *rule = site->grants; rule && site->takes_keys; rule = rule->next)
        if (rule->grant == grant)
            return true;
    return false;
}

/* Never search a client's text for a key itself: how long that takes would tell of the key. */
void policy_mask(const struct policy *policy, struct bytes text, struct buf *out)
{
    if (!scrub_text(&policy->needles, text, NULL)) {
        token_mask(text, out);
        return;
    }
    AUTO_BUF masked = {.care = BUF_WIPED};
    buf_add(&masked, text);
    scrub_text(&policy->needles, text, masked.data);
    token_mask(buf_view(&masked), out);
}

struct policy *policy_hold(struct policy *policy)
{
    policy->references++;
    return policy;
}

void policy_drop(struct policy *policy)
{
    if (!policy || --policy->references)
        return;

    LIST_EACH (struct site, site, &policy->site_list, node) {
        words_free(&site->guarded.headers);
        words_free(&site->guarded.query);
        words_free(&site->guarded.body);
        words_free(&site->guarded.path);
        words_free(&site->guarded.subprotocol);
        shared_needles_drop(&site->needles);
        shared_needles_drop(&site->needles_via_parent);
    }
    for (size_t i = 0; i < policy->config->credentials.count; i++)
        grant_clear(&policy->grants[i]);
    grant_clear(&policy->parent);
    needles_return(&policy->needles);
    table_free(&policy->grants_by_name);
    table_free(&policy->sites);
    arena_free(&policy->arena);
    config_free(policy->config);
    free(policy);
}
