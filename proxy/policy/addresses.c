#include "proxy/policy/addresses.h"

#define V4(a, b, c, d, bits)                                                                       \
    {                                                                                              \
        {{[10] = 0xff, 0xff, a, b, c, d}, 0}, 96 + (bits)                                          \
    }
#define V6(a, b, c, bits)                                                                          \
    {                                                                                              \
        {{(a) >> 8, (a)&0xff, (b) >> 8, (b)&0xff, (c) >> 8, (c)&0xff}, 0}, bits                    \
    }

/* From IANA's registries of special-purpose addresses. */
static const struct cidr special[] = {
    V4(0, 0, 0, 0, 8),         /* this host */
    V4(10, 0, 0, 0, 8),        /* private */
    V4(100, 64, 0, 0, 10),     /* exec transport NAT, and Alibaba's metadata */
    V4(127, 0, 0, 0, 8),       /* loopback */
    V4(168, 63, 129, 16, 32),  /* Azure's platform services, though it looks public */
    V4(169, 254, 0, 0, 16),    /* link-local, and most clouds' metadata */
    V4(172, 16, 0, 0, 12),     /* private */
    V4(192, 0, 0, 0, 24),      /* protocol assignments */
    V4(192, 0, 2, 0, 24),      /* documentation */
    V4(192, 88, 99, 0, 24),    /* 6to4 relays */
    V4(192, 168, 0, 0, 16),    /* private */
    V4(198, 18, 0, 0, 15),     /* benchmarks, and the fake addresses of VPNs */
    V4(198, 51, 100, 0, 24),   /* documentation */
    V4(203, 0, 113, 0, 24),    /* documentation */
    V4(224, 0, 0, 0, 3),       /* multicast, reserved, broadcast */
    V6(0x2001, 0, 0, 23),      /* protocol assignments, Teredo among them */
    V6(0x2001, 0x0db8, 0, 32), /* documentation */
    V6(0x3fff, 0, 0, 20),      /* documentation */
};

static const struct cidr global_unicast = V6(0x2000, 0, 0, 3);
static const struct cidr nat64 = V6(0x0064, 0xff9b, 0, 96);
static const struct cidr six_to_four = V6(0x2002, 0, 0, 16);

/* The IPv4 address that packets to this one end up at, or else this one. */
static struct address unwrap(const struct address *address)
{
    if (cidr_contains(&nat64, address))
        return address_from_bytes(bytes_at(address->ip + 12, 4));
    if (cidr_contains(&six_to_four, address))
        return address_from_bytes(bytes_at(address->ip + 2, 4));
    return *address;
}

static bool is_in_any(const struct cidr *ranges, size_t count, const struct address *address)
{
    for (size_t i = 0; i < count; i++)
        if (cidr_contains(&ranges[i], address))
            return true;
    return false;
}

bool address_is_public(const struct address *address)
{
    struct address real = unwrap(address);
    return (address_is_v4(&real) || cidr_contains(&global_unicast, &real)) &&
           !is_in_any(special, COUNT(special), &real);
}

bool addresses_pinned(const struct config *config, const struct host *host, struct address *out)
{
    size_t best = 0;
    for (size_t i = 0; i < config->upstream.connect_to.count; i++) {
        const struct route *route = &config->upstream.connect_to.items[i];
        const struct host *from = &route->from;
        if (!host_name_matches(from->name, host->name) || (from->port && from->port != host->port))
            continue;

        size_t rank = 2 * (from->name[0] == '*' ? strlen(from->name) : HOST_MAX + 1) + !!from->port;
        if (rank > best) {
            best = rank;
            *out = route->to;
            out->port = route->to.port ? route->to.port : host->port;
        }
    }
    return best > 0;
}

/* IPv4 is held inside ::/0, but whoever denies that range means IPv6 alone. */
static bool is_denied(const struct upstream_settings *upstream, const struct address *address)
{
    struct address real = unwrap(address);
    for (size_t i = 0; i < upstream->deny_cidrs.count; i++) {
        const struct cidr *range = &upstream->deny_cidrs.items[i];
        bool is_v4_range = range->bits >= 96 && address_is_v4(&range->base);
        if (is_v4_range ? cidr_contains(range, &real)
                        : !address_is_v4(address) && cidr_contains(range, address))
            return true;
    }
    return false;
}

static bool may_be_dialled(const struct upstream_settings *upstream, const struct address *address)
{
    return !is_denied(upstream, address) &&
           (address_is_public(address) ||
            is_in_any(upstream->allow_cidrs.items, upstream->allow_cidrs.count, address));
}

bool addresses_vet(const struct config *config, const struct host *host,
                   struct addresses *addresses, struct refusal *refusal)
{
    struct address first = addresses->items[0];
    size_t kept = 0;
    for (size_t i = 0; i < addresses->count; i++)
        if (may_be_dialled(&config->upstream, &addresses->items[i]))
            addresses->items[kept++] = addresses->items[i];
    addresses->count = kept;
    if (kept)
        return true;

    if (is_denied(&config->upstream, &first))
        return refuse(refusal, REFUSAL_ADDRESS_NOT_ALLOWED,
                      "%s leads to %s, which upstream.deny_cidrs in egress.yaml denies.",
                      host->name, address_format_ip(&first).text);
    return refuse(refusal, REFUSAL_ADDRESS_NOT_ALLOWED,
                  "%s leads to %s, which is not a public address. If that is intended, as "
                  "behind a VPN, add its range to upstream.allow_cidrs in egress.yaml.",
                  host->name, address_format_ip(&first).text);
}

bool addresses_vet_name(const struct config *config, const struct host *host,
                        struct refusal *refusal)
{
    struct addresses meant = {{address_loopback(0)}, 1};
    struct address pinned;
    bool is_localhost = string_is(host->name, "localhost") ||
                        host_name_matches("*.localhost", host->name); /* RFC 6761 §6.3 */
    return addresses_pinned(config, host, &pinned) ||
           !(is_localhost || host_as_address(host, &meant.items[0])) ||
           addresses_vet(config, host, &meant, refusal);
}

static bool bypasses(const struct bypass *bypass, const struct host *host)
{
    struct address address;
    if (!*bypass->host.name)
        return host_as_address(host, &address) && cidr_contains(&bypass->range, &address);
    if (bypass->host.port && bypass->host.port != host->port)
        return false;

    struct bytes name = bytes_of(host->name);
    size_t length = strlen(bypass->host.name);
    return host_name_matches(bypass->host.name, host->name) ||
           (name.len > length && bytes_ends(name, bypass->host.name) &&
            bytes_peek(name, name.len - length - 1) == '.');
}

bool addresses_bypass_parent(const struct config *config, const struct host *host)
{
    for (size_t i = 0; i < config->upstream.no_proxy.count; i++)
        if (bypasses(&config->upstream.no_proxy.items[i], host))
            return true;
    return false;
}

bool addresses_via_parent(const struct config *config, const struct host *host)
{
    return *config->upstream.proxy.name && !addresses_bypass_parent(config, host);
}

bool address_is_own(const struct addresses *listeners, const struct address *address, bool is_local)
{
    is_local |= address_is_loopback(address);
    for (size_t i = 0; i < listeners->count; i++) {
        const struct address *own = &listeners->items[i];
        if (own->port == address->port && address_is_v4(own) == address_is_v4(address) &&
            (address_same_ip(own, address) || address_is_unspecified(address) ||
             (is_local && address_is_unspecified(own))))
            return true;
    }
    return false;
}
