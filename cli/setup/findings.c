/* What `setup` finds in Hermes' .env, in the shell and in the project's .env. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/setup/project_dotenv.h"
#include "cli/setup/setup.h"
#include "state/folder.h"
#include "tokens/token.h"

struct candidate *findings_add(struct findings *findings, const struct provider *provider,
                               const char *name, struct bytes key)
{
    struct candidate *candidate = NEW(struct candidate);
    *candidate = (struct candidate){.provider = provider, string_copy(name), secret_new(key)};
    list_append(&findings->candidates, &candidate->node);
    return candidate;
}

static bool is_spoken_for(const struct config *config, struct bytes name)
{
    for (size_t i = 0; i < config->credentials.count; i++)
        if (strv_has(config->credentials.items[i].source.variables, name))
            return true;
    return config_credential(config, name) || bytes_is(name, BITWARDEN_TOKEN_VARIABLE) ||
           bytes_equal(name, bytes_of(config->bitwarden.access_token_env)) ||
           strv_has(config->upstream.proxy_auth.variables, name);
}

void list_unclaimed(const struct config *config, const struct provider *provider,
                    struct strvec *out)
{
    for (strv variable = provider->variables; *variable; variable++)
        if (!is_spoken_for(config, bytes_of(*variable)))
            STRVEC_ADD(out, *variable);
}

/* Whoever has granted the subscription alone does not want the API key billed unasked. */
static bool displaces_subscription(const struct config *config, const struct provider *provider)
{
    return strv_has(provider->variables, BYTES(CLAUDE_KEY)) &&
           config_credential(config, BYTES(CLAUDE_SUBSCRIPTION));
}

static void consider(const struct sources *sources, const struct project_dotenv *project,
                     const struct provider *provider, struct findings *out)
{
    AUTO_STRVEC unclaimed = {0};
    struct found_variable found = {0};
    struct error problem;
    list_unclaimed(sources->config, provider, &unclaimed);
    bool in_bitwarden =
        variables_find(&sources->bitwarden.secrets, strvec_items(&unclaimed), &found);
    bool in_project =
        !in_bitwarden && !key_environment_find(&sources->env, strvec_items(&unclaimed), &found);
    if (in_project && !variables_find(&project->variables, strvec_items(&unclaimed), &found)) {
        if (!variables_check_spelling(&sources->env.dotenv, strvec_items(&unclaimed), &problem))
            strvec_printf(&out->held_back, "%s: in %s, %s", *strvec_items(&unclaimed),
                          state_path(HERMES_DOTENV), problem.text);
        return;
    }

    AUTO_ENDPOINT endpoint = {0};
    endpoint_find(sources, provider, &endpoint);
    if (!credential_ops(provider->kind)->names_file && !key_check(found.value, &problem)) {
        strvec_printf(&out->unprotected, "%s: %s", found.name, problem.text);
    } else if (provider->example_host) {
        strvec_printf(&out->unprotected, "%s: name its hosts, as in hermes-egress protect %s %s",
                      found.name, found.name, provider->example_host);
    } else if (!endpoint_check(&endpoint, found.name, false, &problem) ||
               (in_project &&
                !project_dotenv_check_endpoint(project, provider, found.name, &problem))) {
        strvec_printf(&out->held_back, "%s: %s", found.name, problem.text);
    } else if (!provider->hosts && !endpoint.hosts.count) {
        strvec_printf(&out->unprotected, "%s: hermes-egress protect %s YOUR-ENDPOINT", found.name,
                      found.name);
    } else {
        /* An alias may hold a copy of a key that the user has bound to other hosts. */
        bool is_untouched = unclaimed.count == strv_count(provider->variables);
        struct candidate *candidate = findings_add(out, provider, found.name, found.value);
        candidate->in_dotenv = found.in_dotenv;
        candidate->in_bitwarden = in_bitwarden;
        candidate->project_file = string_copy(in_project ? project->path : NULL);
        candidate->is_chosen = provider->serves_models && is_untouched &&
                               !displaces_subscription(sources->config, provider);
        candidate->endpoint = endpoint;
        endpoint = (struct endpoint){0};
    }
}

static bool is_in_catalogue(struct bytes name)
{
    return catalogue_find(name) ||
           strv_has(catalogue_find(BYTES(AWS_ID_VARIABLE))->companions, name);
}

void findings_collect(const struct sources *sources, struct findings *out)
{
    const struct key_environment *env = &sources->env;
    const struct config *config = sources->config;
    AUTO_PROJECT_DOTENV project = {0};
    project_dotenv_load(&project);
    for (size_t i = 0; i < catalogue_size; i++)
        if (catalogue[i].kind != KEY_CODEX)
            consider(sources, &project, &catalogue[i], out);

    AUTO_STRVEC all = {0};
    variables_names(&env->dotenv, &all);
    variables_names(env->shell, &all);
    variables_names(&project.variables, &all);
    for (strv name = strvec_items(&all); *name; name++) {
        struct bytes text = bytes_of(*name);
        struct found_variable found;
        if (name_is_variable(text) && name_looks_secret(text) && !is_in_catalogue(text) &&
            !is_spoken_for(config, text) &&
            (key_environment_find(env, STRV(*name), &found) ||
             variables_find(&project.variables, STRV(*name), &found)))
            strvec_printf(&out->unprotected,
                          "%s: if it is sent over HTTPS, hermes-egress protect %s HOST", *name,
                          *name);
    }
}

void candidate_print(const struct candidate *candidate)
{
    AUTO_BUF hosts = {0};
    const struct strvec *own = &candidate->endpoint.hosts;
    strv_join(own->count ? strvec_items(own) : candidate->provider->hosts, ", ", &hosts);
    printf("%s, in %s, for %s\n", candidate->name,
           candidate->in_bitwarden                             ? "Bitwarden"
           : candidate->project_file                           ? candidate->project_file
           : candidate->in_dotenv || candidate->is_to_be_saved ? state_path(HERMES_DOTENV)
                                                               : "this shell's environment",
           buf_string(&hosts));
}

struct candidate *findings_chosen(const struct findings *findings, const char *variable)
{
    LIST_EACH (struct candidate, candidate, &findings->candidates, node)
        if (candidate->is_chosen && strv_has(candidate->provider->variables, bytes_of(variable)))
            return candidate;
    return NULL;
}

void findings_free(struct findings *findings)
{
    LIST_EACH (struct candidate, candidate, &findings->candidates, node) {
        free(candidate->name);
        free(candidate->project_file);
        secret_free(candidate->key);
        endpoint_free(&candidate->endpoint);
        free(candidate);
    }
    strvec_free(&findings->unprotected);
    strvec_free(&findings->held_back);
}
