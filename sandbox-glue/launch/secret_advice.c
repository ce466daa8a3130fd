#include "sandbox-glue/launch/secret_advice.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "config/values.h"
#include "proxy/policy/scrub.h"
#include "state/folder.h"
#include "tokens/key.h"
#include "tokens/sources/environment.h"

#define NAME_FOR_ADDRESS "service.internal"

/* The first URL in a value. */
struct service {
    struct bytes scheme, password;
    struct host host; /* its name is empty, or its port 0, where the URL does not tell */
};

static uint16_t usual_port(struct bytes scheme)
{
    static const struct {
        const char *scheme;
        uint16_t port;
    } ports[] = {
        {"http", 80},     {"https", 443},     {"ws", 80},           {"wss", 443},
        {"amqp", 5672},   {"amqps", 5671},    {"imap", 143},        {"imaps", 993},
        {"ldap", 389},    {"ldaps", 636},     {"mariadb", 3306},    {"mongodb", 27017},
        {"mqtt", 1883},   {"mqtts", 8883},    {"mssql", 1433},      {"mysql", 3306},
        {"nats", 4222},   {"postgres", 5432}, {"postgresql", 5432}, {"redis", 6379},
        {"rediss", 6379}, {"sftp", 22},       {"smtps", 465},       {"sqlserver", 1433},
        {"ssh", 22},
    };
    for (size_t i = 0; i < COUNT(ports); i++)
        if (bytes_is_nocase(scheme, ports[i].scheme))
            return ports[i].port;
    return 0;
}

static bool is_scheme_byte(int c)
{
    return is_alnum(c) || c == '+';
}

static bool is_web(struct bytes scheme)
{
    return usual_port(scheme) == PORT_HTTP || usual_port(scheme) == PORT_HTTPS;
}

/* Of postgresql+asyncpg the first part names the protocol, and of git+https the second. */
static struct bytes protocol_of(struct bytes scheme)
{
    struct bytes first = bytes_cut(&scheme, '+');
    return usual_port(first) ? first : scheme;
}

static bool find_service(struct bytes value, struct service *out)
{
    size_t end = bytes_find(value, BYTES("://")), start = end;
    if (end == NOT_FOUND)
        return false;
    while (start && is_scheme_byte(bytes_peek(value, start - 1)))
        start--;
    struct bytes scheme = bytes_from(bytes_take(&value, end), start);
    bytes_skip(&value, "://");

    struct bytes rest = bytes_take_until(&value, "?# \t\n\"'"), login = rest;
    while (bytes_has(rest, "@"))
        bytes_cut(&rest, '@');
    login.len -= size_min(login.len, rest.len + 1);
    bytes_cut(&login, ':');
    *out = (struct service){protocol_of(scheme), .password = login};

    /* Before a later @, what looks like the host may be a part of the password. With +srv, the
     * servers are others that DNS names. */
    if (bytes_has(value, "@") || bytes_ends(scheme, "+srv") ||
        !host_parse(bytes_take_until(&rest, "/;"), &out->host) ||
        text_has_key(bytes_of(out->host.name)))
        out->host = (struct host){0};
    else if (!out->host.port)
        out->host.port = usual_port(out->scheme);
    return true;
}

/* The command, for the profile and the state that Hermes' environment chose. */
static void add_command(const struct unprotected_secret *secret, struct buf *out)
{
    AUTO_STRING *usual = path_resolve("~/.hermes", NULL);
    buf_add_byte(out, '`');
    if (secret->is_from_hermes && !string_is(state_path(HERMES_FOLDER), usual))
        buf_printf(out, "HERMES_HOME='%s' ", state_path(HERMES_FOLDER));
    if (secret->is_from_hermes && getenv("HERMES_EGRESS_HOME"))
        buf_printf(out, "HERMES_EGRESS_HOME='%s' ", state_path(STATE_FOLDER));
    buf_add_text(out, "hermes-egress ");
}

static void advise_exposing(const struct unprotected_secret *secret, struct buf *out)
{
    if (secret->is_from_hermes)
        buf_printf(out, "let the real value in by adding %s to sandbox.expose in %s", secret->name,
                   state_path(STATE_CONFIG));
    else
        buf_printf(out, "let the real value in with --expose %s (sandbox.expose in egress.yaml)",
                   secret->name);
}

static void advise_route(const struct unprotected_secret *secret, const struct service *service,
                         struct buf *out)
{
    struct host host = service->host;
    struct address address;
    bool is_known = *host.name && host.port;
    if (is_known && strv_has(STRV("localhost", "127.0.0.1", "::1"), bytes_of(host.name))) {
        buf_printf(out,
                   secret->is_from_hermes
                       ? ". To reach this machine's port, add %u to sandbox.host_ports there, and "
                         "have Hermes make a new container with `hermes-egress sandbox rm`"
                       : ". To reach this machine's port, add --host-port %u",
                   host.port);
        return;
    }

    if (is_known && host_as_address(&host, &address)) {
        buf_printf(out,
                   ". A sandbox dials only names, so write " NAME_FOR_ADDRESS
                   " for the address, and "
                   "add `" NAME_FOR_ADDRESS ": \"%s\"` to upstream.connect_to in egress.yaml",
                   host_format(&host).text);
        host = (struct host){NAME_FOR_ADDRESS, host.port};
    }
    buf_add_text(out, ". To reach the server, ");
    if (!is_web(service->scheme))
        buf_printf(out, "add `{host: \"%s\", tunnel: true}` to `allow` in egress.yaml and ",
                   is_known ? host_format(&host).text : "HOST:PORT");
    buf_add_text(out, "run ");
    add_command(secret, out);
    if (is_web(service->scheme))
        buf_printf(out, "allow %s`", is_known ? host_format_short(&host).text : "HOST");
    else
        buf_add_text(out, "reload`");
    buf_add_text(out, "; a server on a private network also needs upstream.allow_cidrs");
}

/* A protected key is replaced wherever it stands in a value, so the rest can stay as it is. */
static void advise_splitting(const struct unprotected_secret *secret, const char *part,
                             const char *suffix, const char *host, struct buf *out)
{
    buf_printf(out,
               "%s holds a %s among other text, and a token can stand only for the %s itself. "
               "Add that to %s as %s_%s, and run ",
               secret->name, part, part, state_path(HERMES_DOTENV), secret->name, suffix);
    add_command(secret, out);
    buf_printf(out, "protect %s_%s %s`; the token then takes its place in %s. Or ", secret->name,
               suffix, host, secret->name);
    advise_exposing(secret, out);
}

static void advise_for_url(const struct unprotected_secret *secret, const struct service *service,
                           struct buf *out)
{
    struct address address;
    const struct host *host = &service->host;
    bool can_swap = usual_port(service->scheme) == PORT_HTTPS && !host_as_address(host, &address) &&
                    !string_is(host->name, "localhost");
    struct host_text shown = *host->name ? host_format_short(host) : (struct host_text){"HOST"};

    if (can_swap && service->password.len >= SHORTEST_SOUGHT_KEY) {
        advise_splitting(secret, "password", "PASSWORD", shown.text, out);
        return;
    }
    buf_printf(out, "%s is a URL with a secret, for which no token can stand, as %s. To use it, ",
               secret->name,
               !is_web(service->scheme) ? "its protocol is not HTTP"
               : !can_swap              ? "it is not for HTTPS to a host's name"
               : service->password.len  ? "its password is too short to be told from other text"
                                        : "it is not in a header that the proxy looks at");
    advise_exposing(secret, out);
    advise_route(secret, service, out);
}

/* Whether `protect` would find the variable. */
static bool is_within_reach(const struct unprotected_secret *secret)
{
    AUTO_VARIABLES shell = {0};
    AUTO_KEY_ENVIRONMENT env = {0};
    struct found_variable found;
    struct error unreadable;
    if (!secret->is_from_hermes)
        variables_add_environment(&shell, (strv)environ);
    return key_environment_load(&env, &shell, &unreadable) &&
           key_environment_find(&env, STRV(secret->name), &found);
}

static void advise_protecting(const struct unprotected_secret *secret,
                              const struct provider *provider, struct buf *out)
{
    bool is_known = provider && provider->hosts;
    buf_printf(out, "%s looks like a secret, and is not protected. %s", secret->name,
               provider ? "To give the sandbox a token for it, " : "If it is sent over HTTPS, ");
    if (!is_within_reach(secret))
        buf_printf(out, "add it to %s and ", state_path(HERMES_DOTENV));
    buf_add_text(out, "run ");
    add_command(secret, out);
    buf_printf(out, "protect %s%s`. %s",
               provider && provider->companions ? *provider->variables : secret->name,
               is_known ? "" : " HOST",
               provider ? "Or "
                        : "If not, as with a database's password or a key for signing, no token "
                          "can stand for it: ");
    advise_exposing(secret, out);
}

static const struct provider *provider_of(struct bytes name)
{
    const struct provider *aws = catalogue_find(BYTES(AWS_ID_VARIABLE));
    return strv_has(aws->companions, name) ? aws : catalogue_find(name);
}

/* Why the variable can get no token whatever it is for; or NULL. */
static const char *obstacle(const struct unprotected_secret *secret)
{
    struct error not_a_key;
    if (secret->is_for_air_gap)
        return "a sandbox without network gets no tokens";
    if (!name_is_variable(bytes_of(secret->name)))
        return "a credential's name has only letters, digits and underscores";
    if (!string_is(secret->name, GOOGLE_VARIABLE) &&
        !key_check(bytes_trim(secret->value), &not_a_key))
        return "a key for HTTP is one line of plain text";
    return NULL;
}

static bool is_bare_key_byte(int c)
{
    return !is_one_of(c, " \"',;{&?");
}

static bool has_key_among_text(struct bytes value)
{
    return text_has_key(value) &&
           (!catalogue_prefix(value).len || !bytes_all(value, is_bare_key_byte));
}

void secret_advise(const struct unprotected_secret *secret, struct buf *out)
{
    const struct provider *provider = provider_of(bytes_of(secret->name));
    const char *reason = obstacle(secret);
    struct service service = {0};
    bool is_url = !provider && find_service(secret->value, &service);

    if (reason) {
        buf_printf(out,
                   "%s looks like a secret, for which no token can stand, as %s. Leave it out, or ",
                   secret->name, reason);
        advise_exposing(secret, out);
    } else if (!provider && has_key_among_text(bytes_trim(secret->value)) &&
               (!is_url || is_web(service.scheme))) {
        advise_splitting(secret, "key", "KEY",
                         *service.host.name ? host_format_short(&service.host).text : "HOST", out);
    } else if (is_url) {
        advise_for_url(secret, &service, out);
    } else {
        advise_protecting(secret, provider, out);
    }
}
