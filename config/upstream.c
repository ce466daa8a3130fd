/* The `upstream` section. */
#include "config/schema.h"
#include "config/values.h"

static bool read_route(struct reader *reader, const struct yaml *node, struct route *route)
{
    if (!read_host(reader, node->key, &route->from) || !schema_expect_text(reader, node))
        return false;

    struct host to;
    struct bytes text = bytes_trim(bytes_of(node->text));
    if (host_parse(text, &to) || host_parse_name(text, &to)) {
        if (string_is(to.name, "localhost"))
            memcpy(to.name, "127.0.0.1", sizeof "127.0.0.1");
        if (host_as_address(&to, &route->to))
            return true;
    }
    return schema_fail(reader, node, "`%s` is not an address; write one like 127.0.0.1:8443",
                       value_shown(node->text));
}

static bool read_connect_to(struct reader *reader, const struct yaml *node, void *target)
{
    struct upstream_settings *upstream = target;
    if (!schema_expect_map(reader, node, "api.acme.test"))
        return false;

    upstream->connect_to.items = ARENA_NEW(&reader->config->arena, struct route, node->count);
    YAML_EACH (value, node)
        if (!read_route(reader, value, &upstream->connect_to.items[upstream->connect_to.count++]))
            return false;
    return true;
}

static bool read_cidr(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_expect_text(reader, node) &&
           (cidr_parse(bytes_trim(bytes_of(node->text)), target) ||
            schema_fail(reader, node,
                        "`%s` is not a range of addresses; write one like 198.18.0.0/15",
                        value_shown(node->text)));
}

static bool read_allow_cidrs(struct reader *reader, const struct yaml *node, void *target)
{
    return SCHEMA_ARRAY(reader, node, read_cidr,
                        &((struct upstream_settings *)target)->allow_cidrs);
}

static bool read_deny_cidrs(struct reader *reader, const struct yaml *node, void *target)
{
    return SCHEMA_ARRAY(reader, node, read_cidr, &((struct upstream_settings *)target)->deny_cidrs);
}

static bool read_proxy(struct reader *reader, const struct yaml *node, void *target)
{
    struct proxy_url url;
    if (!schema_expect_text(reader, node))
        return false;
    if (!value_proxy_url(bytes_of(node->text), &url, reader->error))
        return schema_locate(reader, node);
    if (url.login.len)
        return schema_fail(reader, node,
                           "a password is never written here. Put USER:PASSWORD in "
                           "Hermes' .env as PROXY_AUTH, and add `proxy_auth: {env: PROXY_AUTH}`");
    *(struct host *)target = url.host;
    return true;
}

static bool read_bypass(struct reader *reader, const struct yaml *node, void *target)
{
    struct bypass *bypass = target;
    return schema_expect_text(reader, node) &&
           (value_bypass(bytes_of(node->text), bypass) ||
            schema_fail(reader, node,
                        "`%s` is neither a host nor a range; write a list like "
                        "[corp.test, 10.0.0.0/8]",
                        value_shown(node->text)));
}

static bool read_no_proxy(struct reader *reader, const struct yaml *node, void *target)
{
    return SCHEMA_ARRAY(reader, node, read_bypass, &((struct upstream_settings *)target)->no_proxy);
}

bool read_upstream(struct reader *reader, const struct yaml *node, void *target)
{
    static const struct setting settings[] = {
        {"ca_file", read_text, offsetof(struct upstream_settings, ca_file)},
        {"connect_to", read_connect_to, 0},
        {"allow_cidrs", read_allow_cidrs, 0},
        {"deny_cidrs", read_deny_cidrs, 0},
        {"proxy", read_proxy, offsetof(struct upstream_settings, proxy)},
        {"proxy_auth", read_source, offsetof(struct upstream_settings, proxy_auth)},
        {"no_proxy", read_no_proxy, 0},
        {0},
    };
    return schema_map(reader, node, settings, target);
}
