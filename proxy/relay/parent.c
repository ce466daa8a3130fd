#include "proxy/relay/parent.h"

#include "base/encoding.h"
#include "proxy/policy/addresses.h"

bool parent_takes_urls(const struct destination *to)
{
    return to->via_parent && !to->secure && to->protocol == UPSTREAM_HTTP;
}

/* The host, or its `connect_to` address. */
static struct host_text parent_authority(const struct config *config, const struct host *host)
{
    struct address pinned;
    struct host asked = *host;
    if (addresses_pinned(config, host, &pinned) &&
        !host_parse(bytes_of(address_format(&pinned).text), &asked))
        asked = *host;
    return host_format(&asked);
}

void parent_authorization(const struct secret *login, struct buf *out)
{
    if (!login)
        return;
    buf_add_text(out, "Basic ");
    secret_encode(login, base64_encode, out);
}

void parent_write_connect(const struct config *config, const struct secret *login,
                          const struct host *host, struct buf *out)
{
    struct host_text authority = parent_authority(config, host);
    buf_printf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority.text, authority.text);
    if (login) {
        buf_add_text(out, "Proxy-Authorization: ");
        parent_authorization(login, out);
        buf_add_text(out, "\r\n");
    }
    buf_add_text(out, "\r\n");
}

/* The worker writes the other fields, and could fold a line into the last of these. */
void parent_write_start(const struct config *config, const struct connection_request *request,
                        struct buf *out)
{
    struct host_text authority = parent_authority(config, &request->host);
    struct bytes named = bytes_of(authority.text);
    if (bytes_ends(named, ":80"))
        named.len -= strlen(":80"); /* the parent writes Host anew from this (RFC 9112 §3.2.2) */
    buf_printf(out, "%.*s http://%.*s", BYTES_ARG(request->method), BYTES_ARG(named));
    buf_add(out, request->target);
    buf_add_text(out, " HTTP/1.1\r\nConnection: close\r\nProxy-Connection: close\r\n");
}

void parent_refusal(const struct host *host, unsigned status, struct refusal *refusal)
{
    refusal_set(refusal, REFUSAL_UPSTREAM_UNREACHABLE,
                "The parent proxy (upstream.proxy) answered %u for %s. %s", status,
                host_format(host).text,
                status == 407 || status == 401
                    ? "Check the user and password of upstream.proxy_auth in egress.yaml."
                    : "Check that it allows this host and port, or list the host in "
                      "upstream.no_proxy.");
}
