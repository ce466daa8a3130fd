#include "sandbox-glue/launch/environment.h"

#include "proxy/net/link_protocol.h"
#include "sandbox-glue/link/inside.h"

enum { PORT_SSH = 22 };

#define JAVA_OPTIONS "JAVA_TOOL_OPTIONS"
#define JAVA_TRUST   "-Djavax.net.ssl.trustStore="

static void set_each(struct strvec *out, strv variables, const char *value)
{
    for (; *variables; variables++)
        strvec_set(out, bytes_of(*variables), bytes_of(value));
}

void environment_for_proxy(const char *proxy_url, const char *bundle, struct strvec *out)
{
    /* curl reads only the lower-case http_proxy, and httpx cannot parse [::1]. */
    set_each(out, STRV("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"), proxy_url);
    set_each(out, STRV("NO_PROXY", "no_proxy"), "localhost,127.0.0.1,::1");
    set_each(out, STRV("NODE_USE_ENV_PROXY", "HERMES_EGRESS_PROXY"), "1");
    set_each(out,
             STRV("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT",
                  "AWS_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "DENO_CERT",
                  "CARGO_HTTP_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"),
             bundle);
}

void environment_merge(struct strvec *environment, strv more)
{
    for (; more && *more; more++) {
        struct bytes value = bytes_of(*more), name = bytes_cut(&value, '=');
        strvec_set(environment, name, value);
    }
}

/* The config is read anew, since a launcher's own copy may be from before its unasked setup. If it
 * has just become invalid, clients turn to the vendor, where their token is refused. */
void environment_add_base_urls(struct strvec *environment)
{
    struct error invalid;
    AUTO_CONFIG *config = config_load(&invalid);
    for (size_t i = 0; config && i < config->credentials.count; i++) {
        const struct credential *credential = &config->credentials.items[i];
        for (size_t j = 0; j < credential->base_urls.count; j++) {
            const struct base_url *base = &credential->base_urls.items[j];
            if (strv_value(strvec_items(environment), credential->name) &&
                !strv_value(strvec_items(environment), base->variable))
                strvec_printf(environment, "%s=%s", base->variable, base->text);
        }
    }
}

static bool may_serve_git(const struct credential *credential)
{
    return credential->provider ? credential->provider->serves_git
                                : credential->kind == KEY_PLAIN &&
                                      strv_has(credential->places.headers, BYTES("Authorization"));
}

static bool has_ssh_tunnel(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->allow.count; i++)
        if (config->allow.items[i].is_tunnel && config->allow.items[i].host.port == PORT_SSH &&
            host_name_matches(config->allow.items[i].host.name, name))
            return true;
    return false;
}

/* A remote that is written for SSH is reached over HTTPS, where the token works. */
static void add_git_host(const struct config *config, const struct credential *credential,
                         const struct host *host, struct buf *settings)
{
    struct host_text text = host_format_short(host);
    buf_printf(settings, " 'credential.https://%s.helper=" INSIDE_HELPER " git-credential %s'",
               text.text, credential->name);
    if (*host->name != '*' && !has_ssh_tunnel(config, host->name))
        buf_printf(settings,
                   " 'url.https://%s/.insteadOf=git@%s:' 'url.https://%s/.insteadOf=ssh://git@%s/'",
                   text.text, host->name, text.text, host->name);
}

/* git reads no token from the environment; it asks a credential helper. This is the variable that
 * `git -c` adds to: unlike GIT_CONFIG_COUNT, it is not the one that users and tools overwrite. */
static void add_git_settings(const struct config *config, const char *images_own,
                             struct strvec *out)
{
    AUTO_BUF settings = {0};
    buf_add_text(&settings, "'safe.directory=*'");
    for (size_t i = 0; i < config->credentials.count; i++) {
        const struct credential *credential = &config->credentials.items[i];
        for (size_t j = 0; may_serve_git(credential) && j < credential->hosts.count; j++)
            add_git_host(config, credential, &credential->hosts.items[j], &settings);
    }
    if (images_own && *images_own)
        buf_printf(&settings, " %s", images_own);
    strvec_printf(out, "GIT_CONFIG_PARAMETERS=%s", buf_string(&settings));
}

/* Of two values for a property Java takes the later, so a store that `options` names still wins. */
static void add_java_options(struct bytes options, struct strvec *out)
{
    strvec_printf(out, JAVA_OPTIONS "=" JAVA_TRUST INSIDE_FOLDER "/" JAVA_STORE_NAME "%s%.*s",
                  options.len ? " " : "", BYTES_ARG(options));
}

static void keep_own_names_inside(const struct config *config, struct strvec *out)
{
    AUTO_BUF names = {0};
    buf_printf(&names, "%s,0.0.0.0,.localhost", strv_value(strvec_items(out), "NO_PROXY"));
    for (strv name = STRV(SANDBOX_OWN_NAMES); *name; name++)
        if (!config_names_host(config, *name))
            buf_printf(&names, ",%s", *name);
    set_each(out, STRV("NO_PROXY", "no_proxy"), buf_string(&names));
}

void environment_for_link(const struct config *config, strv images_own, struct strvec *out)
{
    environment_for_proxy("http://" LINK_PROXY, INSIDE_FOLDER "/" BUNDLE_NAME, out);
    keep_own_names_inside(config, out);
    set_each(out, STRV("npm_config_cafile"), INSIDE_FOLDER "/" BUNDLE_NAME); /* beats any .npmrc */
    add_java_options(bytes_of(strv_value(images_own, JAVA_OPTIONS)), out);
    add_git_settings(config, strv_value(images_own, "GIT_CONFIG_PARAMETERS"), out);
}

void environment_admit(struct strvec *environment, strv variables)
{
    AUTO_STRVEC entries = {0};
    for (; *variables; variables++) {
        struct bytes value = bytes_of(*variables);
        if (bytes_skip(&value, JAVA_OPTIONS "=") && !bytes_has(value, JAVA_TRUST))
            add_java_options(value, &entries);
        else
            STRVEC_ADD(&entries, *variables);
    }
    environment_add_base_urls(&entries);
    environment_merge(environment, strvec_items(&entries));
}
