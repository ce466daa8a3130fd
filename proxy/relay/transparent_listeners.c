#include "proxy/relay/transparent_listeners.h"

#include "proxy/net/link_protocol.h"

static struct address common_address(uint16_t port)
{
    struct address address = address_from_bytes(BYTES(LINK_ADDRESS_BYTES));
    address.port = port;
    return address;
}

/* SSH and its like never say which host they want, so the address that they dial has to. */
static bool needs_own_address(const struct site *site)
{
    return site->is_tunnel && !site->is_host_port && site->pattern[0] != '*' &&
           site->port != PORT_HTTPS && site->port != PORT_HTTP;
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

struct door_list {
    struct address *items;
    size_t count, most;
};

static void add_door(struct door_list *list, struct address door)
{
    for (size_t i = 0; i < list->count; i++)
        if (address_equal(&list->items[i], &door))
            return;
    if (list->count < list->most)
        list->items[list->count++] = door;
}

static void add_own_doors(struct door_list *list, const struct policy *policy, const char *name)
{
    add_door(list, own_address(name, PORT_HTTPS));
    add_door(list, own_address(name, PORT_HTTP));
    LIST_EACH (struct site, site, &policy->site_list, node)
        if (host_name_matches(site->pattern, name))
            add_door(list, own_address(name, site->port));
}

size_t doors_list(const struct policy *policy, struct address *out, size_t most)
{
    struct door_list list = {out, 0, most};
    add_door(&list, common_address(PORT_HTTPS));
    add_door(&list, common_address(PORT_HTTP));
    LIST_EACH (struct site, site, &policy->site_list, node) {
        if (site->is_host_port)
            add_door(&list, address_loopback(site->port));
        else if (needs_own_address(site))
            add_own_doors(&list, policy, site->pattern);
        else
            add_door(&list, common_address(site->port));
    }
    return list.count;
}

struct address doors_lookup(const struct policy *policy, const struct host *name)
{
    LIST_EACH (struct site, site, &policy->site_list, node)
        if (needs_own_address(site) && string_is(site->pattern, name->name))
            return own_address(name->name, 0);
    return common_address(0);
}

bool doors_destination(const struct policy *policy, const struct address *door, struct host *out)
{
    struct address common = common_address(door->port);
    *out = (struct host){.port = door->port};
    if (address_equal(door, &common))
        return true;

    struct host own_host = {"localhost", door->port};
    struct address loopback = address_loopback(door->port);
    const struct site *host_port = policy_site(policy, &own_host);
    if (address_equal(door, &loopback) && host_port && host_port->is_host_port) {
        *out = own_host;
        return true;
    }

    LIST_EACH (struct site, site, &policy->site_list, node) {
        struct address own =
            needs_own_address(site) ? own_address(site->pattern, door->port) : common;
        if (address_equal(door, &own))
            return bytes_to_string(bytes_of(site->pattern), out->name, sizeof out->name);
    }
    return false;
}
