/* A credential's `base_url`: the endpoint that its clients are told to use. */
#include "config/schema.h"
#include "config/values.h"

static bool read_url(struct reader *reader, const struct yaml *node, struct base_url *base)
{
    return read_text(reader, node, &base->text) &&
           (value_base_url(node->text, &base->url, reader->error) || schema_locate(reader, node));
}

/* Any other could be one of those that keep a sandbox's clients on the proxy, or hold a token. */
static bool read_url_variable(struct reader *reader, const struct yaml *node, const char **target)
{
    if (!read_variable(reader, node, target))
        return false;
    for (strv end = STRV("_URL", "_BASE", "_ENDPOINT", "_HOST"); *end; end++)
        if (bytes_ends(bytes_of(*target), *end))
            return true;
    return schema_fail(reader, node,
                       "the name of a URL's variable ends in _URL, _BASE, _ENDPOINT or _HOST; set "
                       "any other in sandbox.docker_env");
}

bool read_base_url(struct reader *reader, const struct yaml *node, void *target)
{
    struct credential *credential = target;
    struct base_url *base = ARENA_NEW(&reader->config->arena, struct base_url, node->count + 1);
    credential->base_urls.items = base;
    if (node->kind != YAML_MAP) {
        const struct provider *provider = catalogue_find(bytes_of(credential->name));
        if (!provider || !provider->url_variables)
            return schema_fail(reader, node,
                               "name the variable that clients read it from, as in "
                               "{ACME_BASE_URL: \"https://api.acme.test/v1\"}");
        base->variable = provider->url_variables[0];
        credential->base_urls.count = 1;
        return read_url(reader, node, base);
    }

    if (!schema_expect_map(reader, node, "ACME_BASE_URL"))
        return false;
    credential->base_urls.count = node->count;
    YAML_EACH (value, node)
        if (!read_url_variable(reader, value->key, &base->variable) ||
            !read_url(reader, value, base++))
            return false;
    return true;
}

static void take_hosts_from_urls(struct arena *arena, struct credential *credential)
{
    struct host_list *hosts = &credential->hosts;
    *hosts =
        (struct host_list){.items = ARENA_NEW(arena, struct host, credential->base_urls.count)};
    for (size_t i = 0; i < credential->base_urls.count; i++) {
        const struct url *url = &credential->base_urls.items[i].url;
        if (!credential_has_host(credential, &url->host))
            hosts->items[hosts->count++] = url_host_pattern(url);
    }
}

bool settle_base_urls(struct reader *reader, const struct yaml *node, struct credential *credential)
{
    for (size_t i = 0; i < credential->base_urls.count; i++) {
        const struct url *url = &credential->base_urls.items[i].url;
        bool is_reached = credential_has_host(credential, &url->host);
        if (!url->secure && !credential->allows_plaintext)
            return schema_fail(reader, yaml_get(node, "base_url"),
                               "the key would travel unencrypted; use https://, or set "
                               "`plaintext: true` for this credential");
        if (!is_reached && credential->hosts.is_written)
            return schema_fail(reader, yaml_get(node, "base_url"),
                               "%s is not among this credential's `hosts`; add it there",
                               host_format_short(&url->host).text);
        if (!is_reached)
            take_hosts_from_urls(&reader->config->arena, credential);
    }
    return true;
}
