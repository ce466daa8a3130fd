/* Reads a provider's endpoint from the settings that Hermes and the SDKs read it from. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/setup/endpoint.h"
#include "config/hermes.h"
#include "config/values.h"

#define MODEL_SETTING "Hermes' model.base_url"

struct search {
    const struct sources *sources;
    const struct provider *provider;
    struct hermes_settings hermes;
    struct strvec vendors_urls; /* VARIABLE=URL, for those that stay with the vendor */
    struct endpoint *out;
};

static bool find_variable(const struct search *search, strv variables, struct bytes *value)
{
    struct found_variable found;
    if (!key_environment_find(&search->sources->env, variables, &found) &&
        !variables_find(&search->sources->bitwarden.secrets, variables, &found))
        return false;
    *value = found.value;
    return true;
}

static bool find_loopback(const struct host *host, struct address *out)
{
    *out = address_loopback(host->port);
    if (string_is(host->name, "localhost") || host_name_matches("*.localhost", host->name))
        return true;
    if (!host_as_address(host, out))
        return false;
    if (address_is_unspecified(out))
        *out = address_loopback(host->port);
    return address_is_loopback(out);
}

static bool is_vendors(const struct provider *provider, const struct url *url)
{
    return url->secure && provider_has_host(provider, &url->host);
}

/* A bare host stands for https. */
static char *with_scheme(struct bytes text)
{
    return string_format("%s%.*s", bytes_has(text, "://") ? "" : "https://", BYTES_ARG(text));
}

static bool read_url(const struct search *search, const char *text, struct url *url,
                     struct error *error)
{
    struct address loopback;
    struct bytes key;
    if (!value_base_url(text, url, error))
        return false;
    if (find_variable(search, search->provider->variables, &key) && key.len >= 16 &&
        bytes_find(bytes_of(text), key) != NOT_FOUND)
        return fail(error, "it holds the key itself; take that out");
    return !url->secure || !find_loopback(&url->host, &loopback) ||
           fail(error, "in a sandbox, localhost is the sandbox. Use http://, or a name that the "
                       "server's certificate has, and send that to loopback with "
                       "upstream.connect_to in egress.yaml");
}

/* `variable` is the name under which sandboxes get the URL, or NULL. */
static void add_url(struct search *search, const char *setting, const char *variable,
                    struct bytes written)
{
    struct endpoint *out = search->out;
    AUTO_STRING *text = with_scheme(written);
    struct url url;
    struct error problem;
    if (out->problem)
        return;
    if (!read_url(search, text, &url, &problem)) {
        out->setting = setting;
        out->problem = string_format("%s cannot be used: %s", setting, problem.text);
        return;
    }
    if (is_vendors(search->provider, &url)) {
        if (setting == variable)
            strvec_set(&search->vendors_urls, bytes_of(variable), bytes_of(text));
        return;
    }

    struct address loopback;
    if (find_loopback(&url.host, &loopback)) {
        snprintf(url.host.name, sizeof url.host.name, HOST_LOOPBACK_NAME);
        struct host_text host = host_format(&url.host);
        strvec_set(&out->routes, bytes_of(host.text), bytes_of(address_format(&loopback).text));
        char *renamed = string_format("http://%s%s", host.text, url.path);
        free(text);
        text = renamed;
    } else {
        url.host = url_host_pattern(&url);
    }

    out->setting = out->setting ? out->setting : setting;
    out->is_plaintext |= !url.secure;
    strvec_add_once(&out->hosts, bytes_of(host_format(&url.host).text));
    if (variable)
        strvec_set(&out->urls, bytes_of(variable), bytes_of(text));
}

static const char *model_setting(const struct search *search, const char *key)
{
    return hermes_setting(&search->hermes, STRV("model", key));
}

static bool model_provider_is(const struct search *search, strv choices)
{
    struct bytes chosen = bytes_trim(bytes_of(model_setting(search, "provider")));
    for (; *choices; choices++)
        if (bytes_is_nocase(chosen, *choices))
            return true;
    return false;
}

static bool uses_custom_provider(const struct search *search)
{
    return model_provider_is(
        search, STRV("custom", "ollama", "vllm", "llamacpp", "llama.cpp", "llama-cpp"));
}

/* Hermes takes any other URL for one that an earlier provider left behind, and ignores it. */
static bool speaks_anthropic(const char *text)
{
    struct url url;
    struct error unusable;
    if (!value_base_url(text, &url, &unusable))
        return true; /* for add_url() to report */

    for (strv host = STRV("*.anthropic.com", "*.claude.com", "*.azure.com"); *host; host++)
        if (host_name_matches(*host, url.host.name))
            return true;
    struct bytes rest = bytes_of(url.path), path = bytes_take_until(&rest, "?");
    path.len -= bytes_ends(path, "/");
    return bytes_ends(path, "/anthropic") || bytes_ends(path, "/anthropic/v1") ||
           (string_is(url.host.name, "api.kimi.com") && bytes_has(path, "/coding"));
}

static void add_model_url(struct search *search)
{
    const struct provider *provider = search->provider;
    const char *url = model_setting(search, "base_url"), *name = provider->hermes_name;
    bool is_chosen = string_is(name, "custom") ? uses_custom_provider(search)
                                               : model_provider_is(search, STRV(name));
    if (url && is_chosen && (!string_is(name, "anthropic") || speaks_anthropic(url)))
        add_url(search, MODEL_SETTING, provider->url_variables ? *provider->url_variables : NULL,
                bytes_trim(bytes_of(url)));
}

static bool is_in_catalogue(const struct host *host)
{
    for (size_t i = 0; i < catalogue_size; i++)
        if (provider_has_host(&catalogue[i], host))
            return true;
    return false;
}

/* Hermes sends OPENAI_API_KEY to its custom endpoint if that is OpenAI's or Azure's. Any other gets
 * it only when Hermes lists models and has no better key, so there we cannot tell whose it is. */
static void add_custom_url(struct search *search)
{
    const char *setting = "CUSTOM_BASE_URL", *name = search->provider->variables[0];
    struct bytes written, own_key;
    if (!find_variable(search, STRV(setting), &written)) {
        if (!uses_custom_provider(search) && !model_provider_is(search, STRV("auto", "")))
            return;
        setting = MODEL_SETTING;
        written = bytes_trim(bytes_of(model_setting(search, "base_url")));
    }
    if (!written.len || model_setting(search, "api_key"))
        return;

    struct host host;
    struct address loopback;
    if (!host_parse(url_authority(written), &host) || is_in_catalogue(&host) ||
        find_loopback(&host, &loopback))
        return;
    if (host_name_matches("*.openai.com", host.name) ||
        host_name_matches("*.openai.azure.com", host.name)) {
        add_url(search, setting, *search->provider->url_variables, written);
    } else if (!find_variable(search, STRV("CUSTOM_API_KEY"), &own_key)) {
        search->out->setting = setting;
        search->out->is_doubtful = true;
        search->out->problem = string_format(
            "%s leads to %s, and the key may be for that. If it is, set OPENAI_BASE_URL to the "
            "same URL in Hermes' .env and run `hermes-egress protect %s`. If it is OpenAI's, run "
            "`hermes-egress protect %s api.openai.com`",
            setting, host_format(&host).text, name, name);
    }
}

void endpoint_find(const struct sources *sources, const struct provider *provider,
                   struct endpoint *out)
{
    struct search search = {sources, provider, .out = out};
    struct error unreadable;
    struct bytes url;
    for (strv variable = provider->url_variables; variable && *variable; variable++)
        if (find_variable(&search, STRV(*variable), &url))
            add_url(&search, *variable, *variable, url);

    if (!out->setting && provider->hermes_name && hermes_settings_load(&search.hermes, &unreadable))
        add_model_url(&search);
    if (!out->setting && string_is(provider->hermes_name, "openai-api"))
        add_custom_url(&search);

    /* One of the vendor's own URLs still chooses a region or a plan. */
    if (!out->setting && search.vendors_urls.count) {
        strvec_add_all(&out->urls, strvec_items(&search.vendors_urls));
        for (strv variable = provider->url_variables; !out->setting; variable++)
            out->setting = strv_value(strvec_items(&out->urls), *variable) ? *variable : NULL;
    }
    strvec_free(&search.vendors_urls);
    hermes_settings_free(&search.hermes);
}

void endpoint_find_for(const struct sources *sources, const struct credential *credential,
                       struct endpoint *out)
{
    const struct provider *provider = catalogue_find(bytes_of(credential->name));
    const struct source *source = &credential->source;
    if (provider && (source->kind == SOURCE_ENV || source->kind == SOURCE_BITWARDEN) &&
        strv_has(provider->variables, bytes_of(source->variables[0])))
        endpoint_find(sources, provider, out);
}

void endpoint_free(struct endpoint *endpoint)
{
    strvec_free(&endpoint->hosts);
    strvec_free(&endpoint->urls);
    strvec_free(&endpoint->routes);
    release_string(&endpoint->problem);
}
