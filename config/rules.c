/* The `credentials` and `allow` sections. */
#include "config/compatibility.h"
#include "config/schema.h"
#include "config/values.h"

enum { MOST_CREDENTIALS = 1000 };

static bool is_word_byte(int c)
{
    return is_alnum(c) || c == '-' || c == '_';
}

static bool read_method(struct reader *reader, const struct yaml *node, void *target)
{
    if (!schema_expect_text(reader, node))
        return false;
    if (!bytes_all(bytes_of(node->text), is_word_byte))
        return schema_fail(reader, node, "`%s` is not a method; write a list like [GET, HEAD]",
                           value_shown(node->text));

    char *method = arena_copy(&reader->config->arena, bytes_of(node->text));
    for (char *c = method; *c; c++)
        *c = (char)(is_letter(*c) ? *c & ~0x20 : *c);
    *(const char **)target = method;
    return true;
}

static bool read_path(struct reader *reader, const struct yaml *node, void *target)
{
    struct bytes path = bytes_of(node->text);
    if (!read_text(reader, node, target))
        return false;
    if (bytes_has(path, "/../") || bytes_has(path, "/./") || bytes_ends(path, "/..") ||
        bytes_ends(path, "/.") || bytes_has(path, "\\"))
        return schema_fail(reader, node,
                           "a path with a dot segment or a backslash is always refused, so this "
                           "would never match; write one like /v1/*");
    return (bytes_starts(path, "/") && bytes_all(path, is_visible) && !bytes_has(path, "?")) ||
           schema_fail(reader, node,
                       "`%s` is not a path; write one like /v1/*, with no host or query",
                       value_shown(node->text));
}

static bool read_restriction(struct reader *reader, const struct yaml *node, read_fn *read,
                             strv *target)
{
    return schema_strv(reader, node, read, target) &&
           (**target || schema_fail(reader, node,
                                    "an empty list would admit nothing; remove the "
                                    "line to admit everything"));
}

bool read_methods(struct reader *reader, const struct yaml *node, void *target)
{
    return read_restriction(reader, node, read_method, target);
}

bool read_paths(struct reader *reader, const struct yaml *node, void *target)
{
    return read_restriction(reader, node, read_path, target);
}

static bool read_header(struct reader *reader, const struct yaml *node, void *target)
{
    static const char *const ours[] = {"Host",       "Content-Length", "Transfer-Encoding",
                                       "Connection", "Upgrade",        "Proxy-Authorization"};
    if (!read_text(reader, node, target))
        return false;
    if (!bytes_all(bytes_of(node->text), is_word_byte))
        return schema_fail(reader, node, "`%s` is not a header's name; write one like X-Api-Key",
                           value_shown(node->text));
    if (bytes_is_nocase(bytes_of(node->text), "Sec-WebSocket-Protocol"))
        return schema_fail(reader, node,
                           "this header is a list; name the key's item instead, as "
                           "in `subprotocol: \"key.{}\"`");
    for (size_t i = 0; i < COUNT(ours); i++)
        if (bytes_is_nocase(bytes_of(node->text), ours[i]))
            return schema_fail(reader, node, "%s steers the request, so it cannot carry a key",
                               ours[i]);
    return true;
}

static bool read_headers(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_strv(reader, node, read_header, target);
}

static bool has_one_slot(struct bytes pattern)
{
    size_t slot = bytes_find(pattern, BYTES("{}"));
    return slot != NOT_FOUND && !bytes_has(bytes_from(pattern, slot + 2), "{}") &&
           bytes_all(pattern, is_visible);
}

static bool read_path_pattern(struct reader *reader, const struct yaml *node, void *target)
{
    struct bytes pattern = bytes_of(node->text);
    *(const char **)target = node->text;
    return (has_one_slot(pattern) && bytes_starts(pattern, "/") && !bytes_has(pattern, "?")) ||
           schema_fail(reader, node,
                       "write the path's start with {} for the key, as in \"/bot{}/\"");
}

static bool read_subprotocol_pattern(struct reader *reader, const struct yaml *node, void *target)
{
    struct bytes pattern = bytes_of(node->text);
    *(const char **)target = node->text;
    return (has_one_slot(pattern) && bytes_ends(pattern, "{}") && !bytes_has(pattern, ",")) ||
           schema_fail(reader, node,
                       "write the item with {} for the key at its end, as in \"key.{}\"");
}

static bool read_path_patterns(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_strv(reader, node, read_path_pattern, target);
}

static bool read_subprotocol_patterns(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_strv(reader, node, read_subprotocol_pattern, target);
}

static bool read_places(struct reader *reader, const struct yaml *node, void *target)
{
    static const struct setting settings[] = {
        {"headers", read_headers, offsetof(struct places, headers)},
        {"query", read_texts, offsetof(struct places, query)},
        {"path", read_path_patterns, offsetof(struct places, path)},
        {"body", read_texts, offsetof(struct places, body)},
        {"subprotocol", read_subprotocol_patterns, offsetof(struct places, subprotocol)},
        {0},
    };
    struct places *places = target;
    *places = (struct places){0};
    if (!schema_map(reader, node, settings, places))
        return false;
    return strv_count(places->headers) || strv_count(places->query) || strv_count(places->path) ||
           strv_count(places->body) || strv_count(places->subprotocol) ||
           schema_fail(reader, node,
                       "this names no place for the key; add `headers: "
                       "[Authorization]` or another");
}

static bool read_key_host(struct reader *reader, const struct yaml *node, void *target)
{
    const struct host *host = target;
    return read_host(reader, node, target) &&
           (!string_is(host->name, "*") ||
            schema_fail(reader, node, "\"*\" would send the key to anybody; name its hosts"));
}

static bool read_hosts(struct reader *reader, const struct yaml *node, void *target)
{
    struct host_list *hosts = target;
    hosts->is_written = true;
    return SCHEMA_ARRAY(reader, node, read_key_host, hosts);
}

static bool read_rate(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_expect_text(reader, node) &&
           (value_rate(node->text, target, reader->error) || schema_locate(reader, node));
}

static bool read_refuse_or_allow(struct reader *reader, const struct yaml *node, void *target)
{
    *(bool *)target = string_is(node->text, "allow");
    return *(bool *)target || string_is(node->text, "refuse") ||
           schema_fail(reader, node, "write refuse or allow");
}

static const struct setting credential_settings[] = {
    {"catalogue", read_flag, offsetof(struct credential, follows_catalogue)},
    {"hosts", read_hosts, offsetof(struct credential, hosts)},
    {"base_url", read_base_url, 0},
    {"source", read_source, offsetof(struct credential, source)},
    {"refresh", read_duration, offsetof(struct credential, source.refresh)},
    {"oauth", read_oauth, offsetof(struct credential, oauth)},
    {"rate", read_rate, offsetof(struct credential, rate)},
    {"api", read_api, offsetof(struct credential, api)},
    {"budget", read_periodic_budget, offsetof(struct credential, budget)},
    {"unmetered", read_paths, offsetof(struct credential, unmetered)},
    {"in", read_places, offsetof(struct credential, places)},
    {"methods", read_methods, offsetof(struct credential, scope.methods)},
    {"paths", read_paths, offsetof(struct credential, scope.paths)},
    {"git", read_git, offsetof(struct credential, git)},
    {"tools", read_texts, offsetof(struct credential, tools)},
    {"provider_fetch", read_provider_fetch, offsetof(struct credential, checks_fetch)},
    {"optional", read_flag, offsetof(struct credential, optional)},
    {"foreign_keys", read_refuse_or_allow, offsetof(struct credential, allows_foreign_keys)},
    {"new_keys", read_refuse_or_allow, offsetof(struct credential, allows_new_keys)},
    {"plaintext", read_flag, offsetof(struct credential, allows_plaintext)},
    {0},
};

static bool is_set(const struct yaml *node)
{
    return node && node->kind != YAML_EMPTY;
}

/* This is settled before the entry's other settings, which replace what it brings. */
static bool find_provider(struct reader *reader, const struct yaml *node,
                          struct credential *credential)
{
    const struct yaml *wish = yaml_get(node, "catalogue");
    credential->follows_catalogue = !is_set(yaml_get(node, "hosts"));
    if (is_set(wish) && !read_flag(reader, wish, &credential->follows_catalogue))
        return false;
    if (yaml_get(yaml_get(node, "source"), "login"))
        credential->provider = catalogue_find(BYTES(CODEX_VARIABLE));
    else if (credential->follows_catalogue ||
             (!is_set(wish) && is_original_variable(credential->name)))
        credential->provider = catalogue_find(bytes_of(credential->name));
    return true;
}

static void apply_catalogue(struct arena *arena, struct credential *credential)
{
    static const char *const authorization[] = {"Authorization", NULL};
    const struct provider *provider = credential->provider;
    credential->places = provider ? provider->places : (struct places){.headers = authorization};
    if (!provider)
        return;

    struct host_list *hosts = &credential->hosts;
    credential->scope.paths = provider->paths;
    hosts->items = ARENA_NEW(arena, struct host, strv_count(provider->hosts));
    for (strv name = provider->hosts; name && *name; name++)
        hosts->count += host_parse_pattern(bytes_of(*name), &hosts->items[hosts->count]);
}

/* An alias that is configured in its own right is another credential. Any other belongs to the
 * first entry that can have it. */
static strv list_variables(struct config *config, const struct credential *credential,
                           const struct yaml *section)
{
    strv aliases = credential->provider ? credential->provider->variables : NULL;
    const char **variables = ARENA_NEW(&config->arena, const char *, strv_count(aliases) + 2);
    size_t count = 0;

    variables[count++] = credential->name;
    for (; aliases && *aliases; aliases++)
        if (!yaml_get(section, *aliases) && !config_credential(config, bytes_of(*aliases)) &&
            (credential->follows_catalogue || is_original_variable(*aliases)))
            variables[count++] = *aliases;
    return variables;
}

static bool fail_without_hosts(struct reader *reader, const struct yaml *node)
{
    AUTO_STRVEC known = {0};
    for (size_t i = 0; i < catalogue_size; i++)
        strvec_add_all(&known, catalogue[i].variables);

    const char *name = node->key->text, *nearest = strv_nearest(strvec_items(&known), name);
    if (nearest && !string_is(nearest, name))
        return schema_fail(reader, node,
                           "its hosts are not known; add `hosts: [api.acme.test]` "
                           "below it, or did you mean %s?",
                           nearest);
    return schema_fail(reader, node,
                       "its hosts are not known; add `hosts: [api.acme.test]` below it");
}

static bool read_credential(struct reader *reader, const struct yaml *section,
                            const struct yaml *node, struct credential *credential)
{
    if (!read_variable(reader, node->key, &credential->name))
        return false;
    if (node->kind == YAML_TEXT)
        return schema_fail(reader, node,
                           "a key is never written here; move it to Hermes' .env "
                           "and leave this line as `%s:`",
                           credential->name);

    credential->line = node->key->line;
    if (!find_provider(reader, node, credential))
        return false;
    apply_catalogue(&reader->config->arena, credential);
    credential->variables = list_variables(reader->config, credential, section);
    credential->source = (struct source){
        credential->provider && credential->provider->kind == KEY_CODEX ? SOURCE_LOGIN : SOURCE_ENV,
        .variables = credential->variables};
    if (!schema_map(reader, node, credential_settings, credential) ||
        !settle_kind(reader, node, credential) || !settle_base_urls(reader, node, credential))
        return false;
    if (credential->budget.period && !credential->provider && !credential->api)
        return schema_fail(reader, yaml_get(node, "budget"),
                           "to be metered, it needs `api: openai`, `anthropic` or `gemini` too");
    return credential->hosts.count || fail_without_hosts(reader, node);
}

bool read_credentials(struct reader *reader, const struct yaml *node, void *target)
{
    struct config *config = target;
    if (!schema_expect_map(reader, node, "OPENROUTER_API_KEY"))
        return false;
    if (node->count > MOST_CREDENTIALS)
        return schema_fail(reader, node, "at most %d credentials fit here", MOST_CREDENTIALS);

    config->credentials.items = ARENA_NEW(&config->arena, struct credential, node->count);
    YAML_EACH (value, node)
        if (!read_credential(reader, node, value,
                             &config->credentials.items[config->credentials.count++]))
            return false;
    return true;
}

bool read_entry(struct reader *reader, const struct yaml *node, const struct setting *settings,
                struct allowance *entry)
{
    entry->file = reader->config->file;
    entry->line = node->line;
    if (node->kind != YAML_MAP)
        return read_host(reader, node, &entry->host);
    return schema_map(reader, node, settings, entry) &&
           (*entry->host.name || schema_fail(reader, node, "this entry lacks its `host:`"));
}

static bool read_allowance(struct reader *reader, const struct yaml *node, void *target)
{
    static const struct setting settings[] = {
        {"host", read_host, offsetof(struct allowance, host)},
        {"methods", read_methods, offsetof(struct allowance, scope.methods)},
        {"paths", read_paths, offsetof(struct allowance, scope.paths)},
        {"git_fetch", read_flag, offsetof(struct allowance, admits_git_fetch)},
        {"tools", read_texts, offsetof(struct allowance, tools)},
        {"tunnel", read_flag, offsetof(struct allowance, is_tunnel)},
        {0},
    };
    struct allowance *allowance = target;
    if (!read_entry(reader, node, settings, allowance))
        return false;
    return !allowance->is_tunnel ||
           !(allowance->scope.methods || allowance->scope.paths || allowance->tools) ||
           schema_fail(reader, node,
                       "a tunnel's requests cannot be seen, so it can have no "
                       "`methods` or `paths`, and no `tools`");
}

static bool share_a_port(uint16_t a, uint16_t b)
{
    uint16_t named = a ? a : b;
    return a && b ? a == b : named == 0 || named == PORT_HTTPS || named == PORT_HTTP;
}

bool credential_has_host(const struct credential *credential, const struct host *host)
{
    const struct host_list *hosts = &credential->hosts;
    for (size_t i = 0; i < hosts->count; i++)
        if (host_name_matches(hosts->items[i].name, host->name) &&
            share_a_port(hosts->items[i].port, host->port))
            return true;
    return false;
}

bool config_names_host(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->allow.count; i++)
        if (string_is(config->allow.items[i].host.name, name))
            return true;
    for (size_t i = 0; i < config->credentials.count; i++)
        for (size_t j = 0; j < config->credentials.items[i].hosts.count; j++)
            if (string_is(config->credentials.items[i].hosts.items[j].name, name))
                return true;
    return false;
}

static const struct credential *credential_over(const struct config *config,
                                                const struct host *host)
{
    for (size_t i = 0; i < config->credentials.count; i++)
        if (credential_has_host(&config->credentials.items[i], host))
            return &config->credentials.items[i];
    return NULL;
}

bool check_tunnels(struct reader *reader)
{
    const struct config *config = reader->config;
    for (size_t i = 0; i < config->allow.count; i++) {
        const struct allowance *entry = &config->allow.items[i];
        const struct credential *owner =
            entry->is_tunnel ? credential_over(config, &entry->host) : NULL;
        if (owner)
            return fail_usage(
                reader->error,
                "%s:%u: %s is a host of %s, so it cannot be a tunnel: "
                "nothing could be swapped or checked there. Remove one of the two, or "
                "name another port",
                config->file, entry->line, entry->host.name, owner->name);
    }
    return true;
}

bool read_allow(struct reader *reader, const struct yaml *node, void *target)
{
    return SCHEMA_ARRAY(reader, node, read_allowance, &((struct config *)target)->allow);
}
