/* Writes an endpoint into a credential's entry, and compares the two later. */
#include "cli/setup/endpoint.h"
#include "config/compatibility.h"
#include "proxy/policy/addresses.h"

bool endpoint_check(const struct endpoint *endpoint, const char *name, bool allows_plaintext,
                    struct error *error)
{
    if (endpoint->problem)
        return fail_usage(error, "%s", endpoint->problem);
    return !endpoint->is_plaintext || allows_plaintext ||
           fail_usage(error,
                      "%s is an http:// URL, so the key would travel unencrypted. To accept "
                      "that, run `hermes-egress protect %s --plaintext`",
                      endpoint->setting, name);
}

/* Sets a key of a map for each KEY=VALUE. `path` ends with a place for the key. */
static bool set_each(struct yaml_text *doc, const char **path, strv entries, struct error *error)
{
    size_t last = strv_count(path) - 1;
    for (; *entries; entries++) {
        struct bytes value = bytes_of(*entries);
        AUTO_STRING *key = bytes_copy(bytes_cut(&value, '='));
        AUTO_BUF scalar = {0};
        yaml_write_scalar(value, &scalar);
        path[last] = key;
        if (!yaml_edit_set(doc, path, buf_string(&scalar), error))
            return false;
    }
    return true;
}

static bool write_urls(struct yaml_text *doc, const char *name, strv urls, struct error *error)
{
    const char *path[] = {"credentials", name, "base_url", NULL, NULL};
    struct bytes only = bytes_of(*urls), variable = bytes_cut(&only, '=');
    if (!*urls)
        return yaml_edit_remove(doc, path, error);
    if (!urls[1] && bytes_is(variable, *catalogue_find(bytes_of(name))->url_variables)) {
        AUTO_BUF scalar = {0};
        yaml_write_scalar(only, &scalar);
        return yaml_edit_set(doc, path, buf_string(&scalar), error);
    }
    if (!yaml_edit_set(doc, path, "{}", error))
        return false;
    path[3] = "";
    return set_each(doc, path, urls, error);
}

/* A parent proxy would be asked for its own loopback, and be shown the key on the way. */
static bool write_routes(struct config_edit *edit, strv routes, struct error *error)
{
    if (!*routes)
        return true;
    return set_each(&edit->doc, (const char *[]){"upstream", "connect_to", "", NULL}, routes,
                    error) &&
           (addresses_bypass_parent(edit->before, &(struct host){.name = HOST_LOOPBACK_NAME}) ||
            yaml_edit_append(&edit->doc, STRV("upstream", "no_proxy"), HOST_LOOPBACK_NAME, error));
}

bool endpoint_share(const struct endpoint *endpoint, const char *name, struct config_edit *edit,
                    struct error *error)
{
    return write_urls(&edit->doc, name, strvec_items(&endpoint->urls), error) &&
           write_routes(edit, strvec_items(&endpoint->routes), error) &&
           (!endpoint->is_plaintext ||
            yaml_edit_set(&edit->doc, STRV("credentials", name, "plaintext"), "true", error));
}

bool endpoint_bind(const struct endpoint *endpoint, const char *name, struct config_edit *edit,
                   struct error *error)
{
    struct yaml_text *doc = &edit->doc;
    strv hosts = STRV("credentials", name, "hosts");
    AUTO_BUF list = {0};
    yaml_write_list(strvec_items(&endpoint->hosts), &list);

    /* Consent to http:// was for the endpoint that this one replaces. */
    return yaml_edit_remove(doc, STRV("credentials", name, "plaintext"), error) &&
           (endpoint->hosts.count ? yaml_edit_set(doc, hosts, buf_string(&list), error) &&
                                        keep_following_catalogue(edit, name, error)
                                  : yaml_edit_remove(doc, hosts, error)) &&
           endpoint_share(endpoint, name, edit, error);
}

void endpoint_describe(const struct endpoint *endpoint, const struct config *config,
                       const char *name, struct strvec *out)
{
    AUTO_BUF hosts = {0};
    strv_join(strvec_items(&endpoint->hosts), " and ", &hosts);
    if (endpoint->hosts.count)
        strvec_printf(out, "%s names its endpoint, so the key of %s goes to %s alone.",
                      endpoint->setting, name, buf_string(&hosts));
    if (endpoint->routes.count)
        strvec_printf(out, HOST_LOOPBACK_NAME " is what sandboxes call this machine's loopback.");
    for (strv url = strvec_items(&endpoint->urls); *url; url++)
        strvec_printf(out, "Sandboxes get %s", *url);

    struct host host;
    struct refusal refusal;
    for (strv text = strvec_items(&endpoint->hosts); *text; text++)
        if (host_parse(bytes_of(*text), &host) && !addresses_vet_name(config, &host, &refusal))
            STRVEC_ADD(out, refusal.message);
}

static bool reaches_all(const struct credential *credential, strv hosts)
{
    struct host host;
    for (; *hosts; hosts++)
        if (!host_parse(bytes_of(*hosts), &host) || !credential_has_host(credential, &host))
            return false;
    return true;
}

static const char *vendors_host(const struct credential *credential, strv gateways)
{
    for (strv host = catalogue_find(bytes_of(credential->name))->hosts; host && *host; host++)
        if (!strv_has(gateways, bytes_of(*host)) && reaches_all(credential, STRV(*host)))
            return *host;
    return NULL;
}

static const char *gateway_of(const struct credential *credential)
{
    const struct provider *provider = catalogue_find(bytes_of(credential->name));
    for (size_t i = 0; i < credential->base_urls.count; i++)
        if (!provider_has_host(provider, &credential->base_urls.items[i].url.host))
            return credential->base_urls.items[i].url.host.name;
    return NULL;
}

static bool shares_urls(const struct credential *credential, const struct strvec *urls)
{
    size_t shared = 0;
    for (size_t i = 0; i < credential->base_urls.count; i++) {
        const struct base_url *base = &credential->base_urls.items[i];
        shared += string_is(strv_value(strvec_items(urls), base->variable), base->text);
    }
    return shared == urls->count;
}

enum binding endpoint_compare(const struct endpoint *endpoint, const struct credential *credential,
                              struct error *finding)
{
    const char *name = credential->name, *setting = endpoint->setting;
    const char *flag = endpoint->is_plaintext ? " --plaintext" : "";
    strv hosts = strvec_items(&endpoint->hosts);
    bool has_url = credential->base_urls.count;
    if (!setting || (endpoint->problem && (credential->hosts.is_written || has_url)))
        return BINDING_SOUND;
    if (endpoint->problem) {
        error_set(finding, false, "the key of %s goes to %s, but %s", name,
                  credential->hosts.items[0].name, endpoint->problem);
        return endpoint->is_doubtful ? BINDING_UNCLEAR : BINDING_WRONG;
    }

    bool reaches = reaches_all(credential, hosts);
    bool shares = shares_urls(credential, &endpoint->urls);
    if (reaches && shares && has_url)
        return BINDING_SOUND;
    if (!reaches && credential->hosts.is_written && !has_url) {
        error_set(finding, false,
                  "%s leads to %s, which is not among the `hosts` of %s. If the key is for that "
                  "endpoint, remove them from egress.yaml and run `hermes-egress protect %s%s`",
                  setting, *hosts, name, name, flag);
        return BINDING_UNCLEAR;
    }

    const char *astray = !*hosts    ? gateway_of(credential)
                         : !reaches ? credential->hosts.items[0].name
                                    : vendors_host(credential, hosts);
    if (astray) {
        error_set(finding, false,
                  "the key of %s can go to %s, but %s leads to %s. To bind the key to that alone, "
                  "run `hermes-egress protect %s%s`",
                  name, astray, setting, *hosts ? *hosts : "the vendor", name, flag);
        return BINDING_WRONG;
    }
    if (shares || (!*hosts && credential->hosts.is_written))
        return BINDING_SOUND;
    error_set(finding, false,
              "sandboxes are not given the URL in %s. To add it, run `hermes-egress protect %s%s`",
              setting, name, flag);
    return BINDING_LACKS_URL;
}
