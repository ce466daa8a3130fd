#include "proxy/policy/policy.h"

#include <stdlib.h>

#include "tokens/kinds/kind.h"
#include "tokens/token.h"

struct policy *policy_new(struct config *config)
{
    struct policy *policy = NEW(struct policy);
    policy->references = 1;
    policy->config = config;
    policy->asks = config->asks == CHOICE_ON;
    policy->grants = ARENA_NEW(&policy->arena, struct grant, config->credentials.count);
    for (size_t i = 0; i < config->credentials.count; i++) {
        struct grant *grant = &policy->grants[i];
        grant->credential = &config->credentials.items[i];
        grant->git = grant->credential->git;
        grant->checks_fetch = grant->credential->checks_fetch == CHOICE_ON;
        table_add(&policy->grants_by_name, bytes_of(grant->credential->name), grant);
    }
    return policy;
}

static struct secret_patterns *patterns_of(struct grant *grant)
{
    if (!grant->patterns)
        grant->patterns = shared_patterns_new();
    return &grant->patterns->patterns;
}

void grant_add_retired(struct grant *grant, struct bytes key)
{
    const struct credential *credential = grant->credential;
    patterns_add_key(patterns_of(grant), key,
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
    patterns_add_key(patterns_of(grant), signing, 0);
    patterns_add_key(patterns_of(grant), session, 0);
    patterns_add_hex_dump(patterns_of(grant), session);
}

void grant_share_keys(struct grant *grant, const struct grant *from)
{
    grant->key = secret_copy(from->key);
    grant->signing = secret_copy(from->signing);
    grant->session = secret_copy(from->session);
    grant->patterns = shared_patterns_hold(from->patterns);
}

void grant_clear(struct grant *grant)
{
    secret_release(&grant->key);
    secret_release(&grant->signing);
    secret_release(&grant->session);
    shared_patterns_drop(&grant->patterns);
}

void policy_add_key(struct policy *policy, size_t credential, struct bytes key)
{
    grant_set_key(&policy->grants[credential], key);
}

const struct grant *policy_grant(const struct policy *policy, const char *credential)
{
    return table_get(&policy->grants_by_name, bytes_of(credential));
}

const struct token_entry *policy_token(const struct policy *policy, struct bytes token)
{
    return policy_token_by_digest(policy, token_digest(token));
}

const struct token_entry *policy_token_by_digest(const struct policy *policy,
                                                 struct token_digest digest)
{
    const struct token_entry *entry =
        policy->tokens ? token_index_get(policy->tokens, digest) : NULL;
    if (!entry || (entry->expires && entry->expires <= clock_wall()))
        return NULL;
    const struct grant *grant = policy_grant(policy, entry->credential);
    return grant && grant->key ? entry : NULL;
}

/* What a host's rules are filed under: its port, whether it is a wildcard, and the rest of its
 * pattern. */
struct host_key {
    char data[3 + HOST_MAX];
};

static struct bytes host_key(struct host_key *key, bool wild, struct bytes name, uint16_t port)
{
    key->data[0] = (char)(port >> 8);
    key->data[1] = (char)(port & 0xff);
    key->data[2] = wild ? '*' : '=';
    memcpy(key->data + 3, name.ptr, name.len);
    return bytes_at(key->data, 3 + name.len);
}

/* The rules of the nearest wildcard over `name`, which this shortens to that wildcard's parent. */
static struct host_rules *next_wildcard(const struct policy *policy, struct bytes *name,
                                        uint16_t port)
{
    struct host_key key;
    struct host_rules *host_rules = NULL;
    while (!host_rules && name->len) {
        bytes_cut(name, '.');
        host_rules = table_get(&policy->hosts, host_key(&key, true, *name, port));
    }
    return host_rules;
}

const struct host_rules *policy_host_rules(const struct policy *policy, const struct host *host)
{
    struct host_key key;
    struct bytes name = bytes_of(host->name);
    const struct host_rules *host_rules =
        table_get(&policy->hosts, host_key(&key, false, name, host->port));
    return host_rules ? host_rules : next_wildcard(policy, &name, host->port);
}

static struct bytes without_wildcard(const char *pattern)
{
    struct bytes name = bytes_of(pattern);
    if (bytes_skip(&name, "*"))
        bytes_skip(&name, ".");
    return name;
}

static struct host_rules *ensure_host_rules(struct policy *policy, const char *pattern,
                                            uint16_t port)
{
    struct host_key space;
    struct bytes key = host_key(&space, pattern[0] == '*', without_wildcard(pattern), port);
    struct host_rules *host_rules = table_get(&policy->hosts, key);
    if (host_rules)
        return host_rules;

    host_rules = ARENA_NEW(&policy->arena, struct host_rules, 1);
    host_rules->pattern = pattern;
    host_rules->port = port;
    list_append(&policy->host_list, &host_rules->node);
    table_add(&policy->hosts, bytes_at(arena_copy(&policy->arena, key), key.len), host_rules);
    return host_rules;
}

static void append_rule(struct policy *policy, struct host_rules *host_rules, struct rule rule)
{
    struct rule **end = rule.grant ? &host_rules->grants : &host_rules->allowances;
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
        struct host_rules *host_rules = ensure_host_rules(policy, host->name, ports[i]);
        host_rules->takes_keys |= rule.grant != NULL;
        host_rules->is_tunnel |= rule.allowance && rule.allowance->is_tunnel;
        policy->has_tunnels |= host_rules->is_tunnel;
        append_rule(policy, host_rules, rule);
    }
}

void policy_add_host(struct policy *policy, const struct host *host)
{
    struct allowance *entry = ARENA_NEW(&policy->arena, struct allowance, 1);
    entry->host = *host;
    add_rule(policy, &entry->host, (struct rule){.allowance = entry});
}

void policy_add_login_host(struct policy *policy, const struct host *host)
{
    struct host secure = *host;
    secure.port = PORT_HTTPS;
    policy_add_host(policy, &secure);
    ensure_host_rules(policy, secure.name, PORT_HTTPS)->takes_own_login = true;
}

void policy_add_host_port(struct policy *policy, uint16_t port)
{
    struct allowance *entry = ARENA_NEW(&policy->arena, struct allowance, 1);
    *entry = (struct allowance){{"localhost", port}, .is_tunnel = true};
    add_rule(policy, &entry->host, (struct rule){.allowance = entry});
    ensure_host_rules(policy, entry->host.name, port)->is_host_port = true;
}

void policy_add_push(struct policy *policy, const char *credential, const char *repository)
{
    static const char *const branches[] = {AGENT_BRANCHES, NULL};
    struct grant *grant = table_get(&policy->grants_by_name, bytes_of(credential));
    struct git_rule *rule = ARENA_NEW(&policy->arena, struct git_rule, 1);
    const char **repositories = ARENA_NEW(&policy->arena, const char *, 2);
    *repositories = arena_copy(&policy->arena, bytes_of(repository));
    *rule = (struct git_rule){repositories, branches, 0};
    if (grant)
        grant->git = rule;
}

void policy_check_fetches(struct policy *policy)
{
    for (size_t i = 0; i < policy->config->credentials.count; i++) {
        const struct credential *credential = policy->grants[i].credential;
        if (credential->checks_fetch == CHOICE_UNSTATED)
            policy->grants[i].checks_fetch = credential_serves_models(credential);
    }
}

const struct host_rules *policy_approved_rules(void)
{
    static const struct allowance anything;
    static struct rule rule = {.allowance = &anything};
    static const struct host_rules rules = {.pattern = "an approved host", .allowances = &rule};
    return &rules;
}

static void add_each_once(struct strvec *words, strv list)
{
    for (; list && *list; list++)
        strvec_add_once(words, bytes_of(*list));
}

static void guard_places(struct host_rules *host_rules, const struct places *places)
{
    add_each_once(&host_rules->guarded.headers, places->headers);
    add_each_once(&host_rules->guarded.query, places->query);
    add_each_once(&host_rules->guarded.body, places->body);
    add_each_once(&host_rules->guarded.path, places->path);
    add_each_once(&host_rules->guarded.subprotocol, places->subprotocol);
}

static void guard_known_places(struct host_rules *host_rules)
{
    for (size_t i = 0; i < catalogue_size; i++)
        for (strv host = catalogue[i].hosts; host && *host; host++)
            if (host_name_matches(host_rules->pattern, *host)) {
                guard_places(host_rules, &catalogue[i].places);
                guard_places(host_rules, &catalogue[i].also_reads);
            }
}

static bool keeps_files(const struct host_rules *host_rules)
{
    for (size_t i = 0; i < catalogue_size; i++)
        if (string_is(catalogue[i].file_host, host_rules->pattern))
            return true;
    return false;
}

static void finish_host_rules(struct policy *policy, struct host_rules *host_rules)
{
    struct bytes name = without_wildcard(host_rules->pattern);
    for (const struct host_rules *above; (above = next_wildcard(policy, &name, host_rules->port));)
        for (const struct rule *rule = above->grants; rule; rule = rule->next)
            append_rule(policy, host_rules, *rule);
    if (!host_rules->grants)
        return;

    strvec_add(&host_rules->guarded.headers, BYTES("Authorization"));
    guard_known_places(host_rules);
    host_rules->admits_foreign_keys = true;
    for (const struct rule *rule = host_rules->grants; rule; rule = rule->next) {
        const struct credential *credential = rule->grant->credential;
        guard_places(host_rules, &credential->places);
        if (credential->provider && !key_kind_is_static(credential->kind))
            guard_places(host_rules, &credential->provider->also_reads);
        host_rules->admits_foreign_keys &= credential->allows_foreign_keys;
    }
    host_rules->admits_foreign_keys |= host_rules->takes_own_login;
    if (keeps_files(host_rules))
        strvec_free(&host_rules->guarded.body);
}

static void include(struct shared_patterns **whole, const struct grant *grant)
{
    if (!grant->patterns || grant->patterns->patterns.count == 0)
        return;
    if (!*whole)
        *whole = shared_patterns_new();
    shared_patterns_include(*whole, grant->patterns);
}

static void collect_patterns(const struct policy *policy, struct host_rules *host_rules)
{
    shared_patterns_drop(&host_rules->patterns);
    shared_patterns_drop(&host_rules->patterns_via_parent);
    include(&host_rules->patterns_via_parent, &policy->parent);
    for (const struct rule *rule = host_rules->grants; rule; rule = rule->next) {
        include(&host_rules->patterns, rule->grant);
        include(&host_rules->patterns_via_parent, rule->grant);
    }
}

void policy_index_keys(struct policy *policy)
{
    patterns_return(&policy->patterns);
    policy->has_minted_keys = false;
    for (size_t i = 0; i < policy->config->credentials.count; i++) {
        const struct grant *grant = &policy->grants[i];
        policy->has_minted_keys |= grant->key && credential_ops(grant->credential->kind)->mint;
        if (grant->patterns)
            patterns_borrow(&policy->patterns, &grant->patterns->patterns);
    }
    LIST_EACH (struct host_rules, host_rules, &policy->host_list, node)
        if (host_rules->grants)
            collect_patterns(policy, host_rules);
}

struct shared_patterns *policy_patterns(const struct policy *policy,
                                        const struct host_rules *host_rules, bool via_parent)
{
    return !via_parent          ? host_rules->patterns
           : host_rules->grants ? host_rules->patterns_via_parent
                                : policy->parent.patterns;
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
    for (size_t i = 0; i < config->deny.count; i++)
        denials_add(&policy->denials, &config->deny.items[i], &policy->arena);

    LIST_EACH (struct host_rules, host_rules, &policy->host_list, node)
        finish_host_rules(policy, host_rules);
    policy_index_keys(policy);
}

bool host_rules_have_grant(const struct host_rules *host_rules, const struct grant *grant)
{
    for (const struct rule *rule = host_rules->grants; rule && host_rules->takes_keys;
         rule = rule->next)
        if (rule->grant == grant)
            return true;
    return false;
}

/* Never search a client's text for a key itself: how long that takes would tell of the key. */
void policy_mask(const struct policy *policy, struct bytes text, struct buf *out)
{
    if (!scrub_text(&policy->patterns, text, NULL)) {
        token_mask(text, out);
        return;
    }
    AUTO_BUF masked = {.care = BUF_WIPED};
    buf_add(&masked, text);
    scrub_text(&policy->patterns, text, masked.data);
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

    LIST_EACH (struct host_rules, host_rules, &policy->host_list, node) {
        strvec_free(&host_rules->guarded.headers);
        strvec_free(&host_rules->guarded.query);
        strvec_free(&host_rules->guarded.body);
        strvec_free(&host_rules->guarded.path);
        strvec_free(&host_rules->guarded.subprotocol);
        shared_patterns_drop(&host_rules->patterns);
        shared_patterns_drop(&host_rules->patterns_via_parent);
    }
    for (size_t i = 0; i < policy->config->credentials.count; i++)
        grant_clear(&policy->grants[i]);
    grant_clear(&policy->parent);
    patterns_return(&policy->patterns);
    table_free(&policy->grants_by_name);
    table_free(&policy->hosts);
    table_free(&policy->denials.by_pattern);
    arena_free(&policy->arena);
    config_free(policy->config);
    free(policy);
}
