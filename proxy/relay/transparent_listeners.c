#include "proxy/relay/transparent_listeners.h"

#include "proxy/net/link_protocol.h"

static struct address common_address(uint16_t port)
{
    struct address address = address_from_bytes(BYTES(LINK_ADDRESS_BYTES));
    address.port = port;
    return address;
}

/* SSH and its like never say which host they want, so the address that they dial has to. */
static bool needs_own_address(const struct host_rules *host_rules)
{
    return host_rules->is_tunnel && !host_rules->is_host_port && host_rules->pattern[0] != '*' &&
           host_rules->port != PORT_HTTPS && host_rules->port != PORT_HTTP;
}

/* In 127.128.0.0/9, by a hash (FNV-1a) that is the same for every worker that the sandbox meets. */
static struct address own_address(const char *name, uint16_t port)
{
    uint32_t hash = 2166136261U;
    for (; *name; name++)
        hash = (hash ^ (uint8_t)*name) * 16777619U;

    const uint8_t ip[] = {127, (uint8_t)(0x80 | hash >> 16), (uint8_t)(hash >> 8),
                          (uint8_t)(1 + (hash >> 24) % 254)};
    struct address address = address_from_bytes(bytes_at(ip, sizeof ip));
    address.port = port;
    return address;
}

struct transparent_listener_list {
    struct address *items;
    size_t count, most;
};

static void add_transparent_listener(struct transparent_listener_list *list,
                                     struct address transparent_listener)
{
    for (size_t i = 0; i < list->count; i++)
        if (address_equal(&list->items[i], &transparent_listener))
            return;
    if (list->count < list->most)
        list->items[list->count++] = transparent_listener;
}

static void add_own_transparent_listeners(struct transparent_listener_list *list,
                                          const struct policy *policy, const char *name)
{
    add_transparent_listener(list, own_address(name, PORT_HTTPS));
    add_transparent_listener(list, own_address(name, PORT_HTTP));
    LIST_EACH (struct host_rules, host_rules, &policy->host_list, node)
        if (host_name_matches(host_rules->pattern, name))
            add_transparent_listener(list, own_address(name, host_rules->port));
}

size_t transparent_listeners_list(const struct policy *policy, struct address *out, size_t most)
{
    struct transparent_listener_list list = {out, 0, most};
    add_transparent_listener(&list, common_address(PORT_HTTPS));
    add_transparent_listener(&list, common_address(PORT_HTTP));
    LIST_EACH (struct host_rules, host_rules, &policy->host_list, node) {
        if (host_rules->is_host_port)
            add_transparent_listener(&list, address_loopback(host_rules->port));
        else if (needs_own_address(host_rules))
            add_own_transparent_listeners(&list, policy, host_rules->pattern);
        else
            add_transparent_listener(&list, common_address(host_rules->port));
    }
    return list.count;
}

struct address transparent_listeners_lookup(const struct policy *policy, const struct host *name)
{
    struct bytes text = bytes_of(name->name);
    if ((strv_has(STRV(SANDBOX_OWN_NAMES), text) || bytes_ends(text, ".localhost")) &&
        !config_names_host(policy->config, name->name))
        return address_loopback(0);
    LIST_EACH (struct host_rules, host_rules, &policy->host_list, node)
        if (needs_own_address(host_rules) && string_is(host_rules->pattern, name->name))
            return own_address(name->name, 0);
    return common_address(0);
}

bool transparent_listeners_destination(const struct policy *policy,
                                       const struct address *transparent_listener, struct host *out)
{
    struct address common = common_address(transparent_listener->port);
    *out = (struct host){.port = transparent_listener->port};
    if (address_equal(transparent_listener, &common))
        return true;

    struct host own_host = {"localhost", transparent_listener->port};
    struct address loopback = address_loopback(transparent_listener->port);
    const struct host_rules *host_port = policy_host_rules(policy, &own_host);
    if (address_equal(transparent_listener, &loopback) && host_port && host_port->is_host_port) {
        *out = own_host;
        return true;
    }

    LIST_EACH (struct host_rules, host_rules, &policy->host_list, node) {
        struct address own = needs_own_address(host_rules)
                                 ? own_address(host_rules->pattern, transparent_listener->port)
                                 : common;
        if (address_equal(transparent_listener, &own))
            return bytes_to_string(bytes_of(host_rules->pattern), out->name, sizeof out->name);
    }
    return false;
}
