#include "config/values.h"

#include <stdlib.h>

#include "config/catalogue.h"

const char *value_shown(const char *text)
{
    struct bytes rest = bytes_of(text);
    bool may_be_key = rest.len > 300 || (catalogue_prefix(rest).len && rest.len >= 16);
    while (rest.len && !may_be_key) {
        struct bytes run = bytes_take_while(&rest, is_alnum);
        may_be_key = run.len >= 16 && !bytes_all(run, is_letter);
        bytes_take(&rest, 1);
    }
    return may_be_key ? "(not shown: it looks like a key)" : text;
}

static bool is_ascii(int c)
{
    return c < 0x80;
}

struct bytes url_authority(struct bytes text)
{
    size_t scheme = bytes_find(text, BYTES("://"));
    if (scheme != NOT_FOUND)
        bytes_take(&text, scheme + 3);

    struct bytes authority = bytes_take_until(&text, "/?#");
    while (bytes_has(authority, "@"))
        bytes_cut(&authority, '@');
    return authority;
}

bool value_host_pattern(const char *text, struct host *out, struct error *error)
{
    struct bytes written = bytes_trim(bytes_of(text));
    if (host_parse_pattern(written, out) || host_parse_name(written, out))
        return true;

    struct cidr range;
    if (cidr_parse(written, &range))
        return fail_usage(error, "%s is a range, not a host; see upstream.allow_cidrs", text);
    if (host_parse_pattern(url_authority(written), out))
        return fail_usage(error, "a host belongs here, not a URL; write %s",
                          host_format_short(out).text);
    if (bytes_skip(&written, ".") && host_parse(written, out))
        return fail_usage(error, "`%s` is not a host; for its subdomains write \"*.%s\"", text,
                          host_format(out).text);
    if (!bytes_all(written, is_ascii))
        return fail_usage(error,
                          "`%s` is not a host; use straight quotes, and the xn-- form of a "
                          "name that is not ASCII",
                          value_shown(text));
    return fail_usage(error,
                      "`%s` is not a host; write one like api.acme.test, "
                      "api.acme.test:8443 or \"*.acme.test\"",
                      value_shown(text));
}

bool value_listen_address(const char *text, struct address *out, struct error *error)
{
    const char *colon = strrchr(text, ':');
    struct bytes name = bytes_at(text, colon ? (size_t)(colon - text) : 0);
    if (name.len == 0 || bytes_is_nocase(name, "localhost"))
        name = BYTES("127.0.0.1");

    struct host host;
    uint64_t port;
    if (!host_parse(name, &host) || host.port || !host_as_address(&host, out) ||
        !bytes_to_number(bytes_of(colon ? colon + 1 : text), 10, 65535, &port))
        return fail_usage(error,
                          "`%s` is not an address with a port up to 65535; write one like "
                          "127.0.0.1:9090 or \"[::1]:9090\"",
                          value_shown(text));
    out->port = (uint16_t)port;
    return true;
}

bool value_proxy_url(struct bytes text, struct proxy_url *out, struct error *error)
{
    text = bytes_trim(text);
    if (!bytes_skip_nocase(&text, "http://") && bytes_has(text, "://"))
        return fail_usage(error, "only a parent proxy that is reached by http:// is supported");

    out->login = text;
    while (bytes_has(text, "@"))
        bytes_cut(&text, '@');
    out->login.len -= size_min(out->login.len, text.len + 1);

    if (!host_parse(bytes_cut(&text, '/'), &out->host) || text.len)
        return fail_usage(error, "write the proxy's URL like http://proxy.corp.test:3128");
    if (!out->host.port)
        out->host.port = PORT_HTTP;
    return true;
}

bool value_port_pair(const char *text, struct port_pair *out, struct error *error)
{
    struct bytes rest = bytes_of(text);
    bytes_skip(&rest, "127.0.0.1:");
    struct bytes first = bytes_take_until(&rest, ":");
    uint64_t host, inside;
    if (!bytes_to_number(first, 10, 65535, &host) ||
        !bytes_to_number(bytes_skip(&rest, ":") ? rest : first, 10, 65535, &inside) || !host ||
        !inside)
        return fail_usage(error,
                          "write PORT or HOSTPORT:PORT, each from 1 to 65535; it opens on the "
                          "host's loopback only");
    *out = (struct port_pair){(uint16_t)host, (uint16_t)inside};
    return true;
}

bool value_bypass(struct bytes text, struct bypass *out)
{
    *out = (struct bypass){0};
    text = bytes_trim(text);
    if (cidr_parse(text, &out->range))
        return true;
    bytes_skip(&text, ".");
    return host_parse_pattern(text, &out->host);
}

struct unit {
    const char *name;
    double worth;
};

static bool is_decimal_byte(int c)
{
    return is_digit(c) || c == '.';
}

/* Consumes a number and its unit, and adds their worth to `sum`. */
static bool add_quantity(struct bytes *in, const struct unit *units, double *sum)
{
    char digits[24], *end;
    if (!bytes_to_string(bytes_take_while(in, is_decimal_byte), digits, sizeof digits))
        return false;
    double number = strtod(digits, &end);

    bytes_take_while(in, is_blank);
    struct bytes name = bytes_take_while(in, is_letter);
    while (units->name && !bytes_is_nocase(name, units->name))
        units++;
    *sum += number * units->worth;
    return units->name && end != digits && !*end && *sum < 1e15;
}

bool value_duration(const char *text, millis *out, struct error *error)
{
    static const struct unit units[] = {{"ms", 1},    {"s", 1e3},    {"", 1e3},
                                        {"sec", 1e3}, {"m", 6e4},    {"min", 6e4},
                                        {"h", 3.6e6}, {"d", 8.64e7}, {NULL, 0}};
    double sum = 0;
    struct bytes rest = bytes_trim(bytes_of(text));
    do {
        if (!add_quantity(&rest, units, &sum) || sum > (double)DAYS(3650))
            return fail_usage(error, "`%s` is not a duration; write one like 500ms, 30s, 15m or 2h",
                              value_shown(text));
    } while (rest.len);
    *out = (millis)sum;
    return true;
}

bool value_size(const char *text, size_t *out, struct error *error)
{
    static const struct unit units[] = {
        {"", 1},       {"B", 1},    {"KiB", 0x1p10}, {"K", 0x1p10}, {"kB", 1e3}, {"MiB", 0x1p20},
        {"M", 0x1p20}, {"MB", 1e6}, {"GiB", 0x1p30}, {"G", 0x1p30}, {"GB", 1e9}, {NULL, 0}};
    double sum = 0;
    struct bytes rest = bytes_trim(bytes_of(text));
    if (!add_quantity(&rest, units, &sum) || rest.len || sum > (double)(SIZE_MAX / 4))
        return fail_usage(error, "`%s` is not a size; write one like 64KiB or 16MiB",
                          value_shown(text));
    *out = (size_t)sum;
    return true;
}

bool value_number(const char *text, size_t least, size_t most, size_t *out, struct error *error)
{
    uint64_t number;
    if (!bytes_to_number(bytes_trim(bytes_of(text)), 10, most, &number) || number < least)
        return fail_usage(error, "`%s` is not a whole number from %zu to %zu", value_shown(text),
                          least, most);
    *out = (size_t)number;
    return true;
}

bool value_rate(const char *text, struct rate *out, struct error *error)
{
    static const struct unit units[] = {{"s", 1e3},      {"sec", 1e3},    {"second", 1e3},
                                        {"m", 6e4},      {"min", 6e4},    {"minute", 6e4},
                                        {"h", 3.6e6},    {"hour", 3.6e6}, {"d", 8.64e7},
                                        {"day", 8.64e7}, {NULL, 0}};
    struct bytes name = bytes_of(text), digits = bytes_trim(bytes_cut(&name, '/'));
    const struct unit *unit = units;
    while (unit->name && !bytes_is_nocase(bytes_trim(name), unit->name))
        unit++;

    uint64_t count;
    if (!unit->name || !bytes_to_number(digits, 10, 1000000, &count) || count == 0)
        return fail_usage(error,
                          "`%s` is not a rate; write one like 600/min, with a number from 1 to "
                          "1000000 for each s, min, hour or day",
                          value_shown(text));
    *out = (struct rate){(size_t)count, (millis)unit->worth};
    return true;
}

bool value_dollars(const char *text, const char **out, struct error *error)
{
    *out = text + (*text == '$');
    return money_of(*out) >= 0 ||
           fail_usage(error,
                      "`%s` is not an amount; write US dollars like 5 or 0.50, up to a million",
                      value_shown(text));
}

bool value_url(const char *text, struct url *out, struct error *error)
{
    struct bytes rest = bytes_of(text);
    out->secure = bytes_skip_nocase(&rest, "https://");
    if (!(out->secure || bytes_skip_nocase(&rest, "http://")) ||
        !host_parse(bytes_take_until(&rest, "/"), &out->host) || !bytes_all(rest, is_visible) ||
        bytes_has(rest, "#"))
        return fail_usage(
            error, "write a URL like https://auth.acme.test/oauth/token, with no password in it");
    out->path = rest.len ? rest.ptr : "/";
    if (!out->host.port)
        out->host.port = out->secure ? PORT_HTTPS : PORT_HTTP;
    return true;
}

/* Azure's URLs name a version. Any other parameter may be a key. */
static bool is_harmless_query(struct bytes query)
{
    return query.len == 0 || (bytes_starts(query, "api-version=") && !bytes_has(query, "&"));
}

bool value_base_url(const char *text, struct url *out, struct error *error)
{
    struct bytes rest = bytes_of(text);
    out->secure = bytes_skip_nocase(&rest, "https://");
    bool has_scheme = out->secure || bytes_skip_nocase(&rest, "http://");
    struct bytes authority = bytes_take_until(&rest, "/?");
    if (bytes_has(bytes_of(text), "@"))
        return fail_usage(error, "it holds a user name or a password, which sandboxes would see; "
                                 "take that out");
    if (!has_scheme || !host_parse(authority, &out->host) || !bytes_all(rest, is_visible) ||
        bytes_has(rest, "#"))
        return fail_usage(error, "it is not a URL like https://gateway.acme.test/v1");

    out->path = rest.len ? rest.ptr : "";
    if (!out->host.port)
        out->host.port = out->secure ? PORT_HTTPS : PORT_HTTP;
    struct bytes path = bytes_cut(&rest, '?');
    return (!text_has_key(path) && is_harmless_query(rest)) ||
           fail_usage(error, "its path or query may hold a key, which sandboxes would see; take "
                             "that out");
}

struct host url_host_pattern(const struct url *url)
{
    struct host host = url->host;
    if (host.port == (url->secure ? PORT_HTTPS : PORT_HTTP))
        host.port = 0;
    return host;
}

bool value_flag(const char *text, bool *out, struct error *error)
{
    static const char *const spellings[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT(spellings); i++)
        if (bytes_is_nocase(bytes_of(text), spellings[i])) {
            *out = i % 2;
            return true;
        }
    return fail_usage(error, "`%s` is neither true nor false", value_shown(text));
}

static bool is_repository_byte(int c)
{
    return is_alnum(c) || is_one_of(c, "._-/*");
}

bool value_is_repository(struct bytes text)
{
    return bytes_all(text, is_repository_byte) && text.len && !bytes_starts(text, "/") &&
           !bytes_ends(text, "/") && !bytes_ends(text, ".git") && !bytes_has(text, "//") &&
           !bytes_has(text, "/-/");
}
