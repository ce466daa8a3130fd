#include "proxy/policy/destination.h"

struct destination connection_destination(const struct connection_info *connection_info)
{
    struct destination out = {*connection_info->tunnel.name ? connection_info->tunnel
                                                            : connection_info->sni,
                              .secure = connection_info->secure};
    out.host.port = connection_info->tunnel.port;
    return out;
}

/* Adds one more source's word to what is known, unless it contradicts it. */
static bool agree(struct host *known, const struct host *claim, struct refusal *refusal)
{
    if ((*known->name && *claim->name && !string_is(known->name, claim->name)) ||
        (known->port && claim->port && known->port != claim->port))
        return refuse(
            refusal, REFUSAL_HOST_MISMATCH,
            "The request is for %s, but its connection or URL is for %s. CONNECT, the TLS "
            "server name and Host must agree; open a connection for each host.",
            host_format(known).text, host_format(claim).text);

    if (!*known->name)
        memcpy(known->name, claim->name, sizeof known->name);
    if (!known->port)
        known->port = claim->port;
    return true;
}

static bool agree_with_text(struct host *known, struct bytes text, struct refusal *refusal)
{
    struct host claim;
    if (!host_parse(text, &claim))
        return refuse(refusal, REFUSAL_BAD_REQUEST,
                      "The request's host is not a valid name or address with an optional port.");
    return agree(known, &claim, refusal);
}

bool destination_find(const struct connection_info *connection_info, const struct head *request,
                      struct destination *out, struct refusal *refusal)
{
    const struct field *host_field = fields_find(&request->fields, FIELD_HOST);
    struct host *host = &out->host;
    *out = (struct destination){0};
    out->secure = connection_info->secure || request->scheme == SCHEME_HTTPS;
    out->protocol = bytes_is(request->method, "CONNECT")           ? UPSTREAM_TUNNEL
                    : request->upgrades                            ? UPSTREAM_WEBSOCKET
                    : connection_info->presumes_h2 && !out->secure ? UPSTREAM_H2C
                                                                   : UPSTREAM_HTTP;

    if ((request->authority.len && !agree_with_text(host, request->authority, refusal)) ||
        (host_field && !agree_with_text(host, host_field->value, refusal)) ||
        !agree(host, &connection_info->sni, refusal) ||
        !agree(host, &connection_info->tunnel, refusal))
        return false;
    if (!*host->name)
        return refuse(refusal, REFUSAL_BAD_REQUEST, "The request names no host; add a Host field.");

    if (!host->port)
        host->port = out->secure ? PORT_HTTPS : PORT_HTTP;
    return true;
}
