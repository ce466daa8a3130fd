/* What `setup` finds in Hermes' .env and in the shell. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/setup.h"
#include "config/state.h"
#include "tokens/token.h"

struct candidate *findings_add(struct findings *findings, const struct provider *provider,
                               const char *name, struct bytes key)
{
    struct candidate *candidate = NEW(struct candidate);
    *candidate = (struct candidate){.provider = provider, name, secret_new(key)};
    list_append(&findings->candidates, &candidate->node);
    return candidate;
}

static bool find_endpoint(const struct key_environment *env, const struct provider *provider,
                          struct host *host)
{
    struct found_variable url;
    if (!key_environment_find(env, provider->url_variables, &url))
        return false;
    bytes_skip_nocase(&url.value, "https://");
    return host_parse(bytes_take_until(&url.value, "/?"), host);
}

/* Whoever has granted the subscription alone does not want the API key billed unasked. */
static bool displaces_subscription(const struct config *config, const struct provider *provider)
{
    return names_have(provider->variables, BYTES(CLAUDE_KEY)) &&
           config_credential(config, BYTES(CLAUDE_SUBSCRIPTION));
}

static void consider(const struct sources *sources, const struct provider *provider,
                     struct findings *out)
{
    const struct key_environment *env = &sources->env;
    struct found_variable found = {0};
    struct error problem;
    struct host endpoint;
    bool in_bitwarden = variables_find(&sources->bitwarden.secrets, provider->variables, &found);
    if (!in_bitwarden && !key_environment_find(env, provider->variables, &found))
        return;

    if (provider->kind != KEY_GOOGLE && !key_check(found.value, &problem)) {
        words_printf(&out->unprotected, "%s: %s", found.name, problem.text);
    } else if (provider->kind == KEY_AWS) {
        words_printf(&out->unprotected,
                     "%s: name its hosts, as in hermes-egress protect %s "
                     "bedrock-runtime.us-east-1.amazonaws.com",
                     found.name, found.name);
    } else if (!provider->hosts && !find_endpoint(env, provider, &endpoint)) {
        words_printf(&out->unprotected, "%s: hermes-egress protect %s YOUR-ENDPOINT", found.name,
                     found.name);
    } else {
        struct candidate *candidate = findings_add(out, provider, found.name, found.value);
        candidate->in_dotenv = found.in_dotenv;
        candidate->in_bitwarden = in_bitwarden;
        candidate->is_chosen =
            provider->serves_models && !displaces_subscription(sources->config, provider);
        if (!provider->hosts)
            words_add(&candidate->hosts, bytes_of(host_format(&endpoint).text));
    }
}

static bool is_spoken_for(const struct config *config, struct bytes name)
{
    for (size_t i = 0; i < config->credentials.count; i++)
        if (names_have(config->credentials.items[i].source.variables, name))
            return true;
    return config_credential(config, name) || bytes_is(name, BITWARDEN_TOKEN_VARIABLE) ||
           bytes_equal(name, bytes_of(config->bitwarden.access_token_env)) ||
           names_have(config->upstream.proxy_auth.variables, name);
}

static bool is_in_catalogue(struct bytes name)
{
    return catalogue_find(name) ||
           names_have(catalogue_find(BYTES(AWS_ID_VARIABLE))->companions, name);
}

void findings_collect(const struct sources *sources, struct findings *out)
{
    const struct key_environment *env = &sources->env;
    const struct config *config = sources->config;
    for (size_t i = 0; i < catalogue_size; i++)
        if (!config_credential(config, bytes_of(catalogue[i].variables[0])))
            consider(sources, &catalogue[i], out);

    AUTO_WORDS all = {0};
    variables_names(&env->dotenv, &all);
    variables_names(env->shell, &all);
    for (names name = words_list(&all); *name; name++) {
        struct bytes text = bytes_of(*name);
        struct found_variable found;
        if (name_is_variable(text) && name_looks_secret(text) && !is_in_catalogue(text) &&
            !is_spoken_for(config, text) && key_environment_find(env, NAMES(*name), &found))
            words_printf(&out->unprotected,
                         "%s: if it is sent over HTTPS, hermes-egress protect %s HOST", *name,
                         *name);
    }
}

void candidate_print(const struct candidate *candidate)
{
    AUTO_BUF hosts = {0};
    names_join(candidate->hosts.count ? words_list(&candidate->hosts) : candidate->provider->hosts,
               ", ", &hosts);
    printf("%s, in %s, for %s\n", candidate->name,
           candidate->in_bitwarden                             ? "Bitwarden"
           : candidate->in_dotenv || candidate->is_to_be_saved ? state_path(HERMES_DOTENV)
                                                               : "this shell's environment",
           buf_string(&hosts));
}

struct candidate *findings_chosen(const struct findings *findings, const char *variable)
{
    LIST_EACH (struct candidate, candidate, &findings->candidates, node)
        if (candidate->is_chosen && names_have(candidate->provider->variables, bytes_of(variable)))
            return candidate;
    return NULL;
}

void findings_free(struct findings *findings)
{
    LIST_EACH (struct candidate, candidate, &findings->candidates, node) {
        secret_free(candidate->key);
        words_free(&candidate->hosts);
        free(candidate);
    }
    words_free(&findings->unprotected);
}
