#include "config/compatibility.h"

/* clang-format off */

/* This list is closed: a new row of the catalogue does not belong here. */
static const char *const original_variables[] = {
    "OPENROUTER_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN",
    "ANTHROPIC_TOKEN", "GEMINI_API_KEY", "GOOGLE_API_KEY", "AZURE_OPENAI_API_KEY", "XAI_API_KEY",
    "MISTRAL_API_KEY", "GROQ_API_KEY", "DEEPSEEK_API_KEY", "TOGETHER_API_KEY", "NOUS_API_KEY",
    "FIREWORKS_API_KEY", "CEREBRAS_API_KEY", "PERPLEXITY_API_KEY", "CO_API_KEY", "COHERE_API_KEY",
    "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN",
    "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "TELEGRAM_BOT_TOKEN", "STRIPE_API_KEY",
    "STRIPE_SECRET_KEY", "TAVILY_API_KEY", "EXA_API_KEY", "FIRECRAWL_API_KEY", "BRAVE_API_KEY",
    "ELEVENLABS_API_KEY", "FAL_KEY", AWS_ID_VARIABLE, GOOGLE_VARIABLE, NULL,
};

/* Those that joined a row which a release already had. */
static const char *const added_hosts[] = {
    "api.eu.mistral.ai", "api.us.mistral.ai", "api.us.elevenlabs.io",
    "api.eu.residency.elevenlabs.io", "api.in.residency.elevenlabs.io",
    "api.sg.residency.elevenlabs.io", "rest.fal.ai", "falrun.com", "queue.falrun.com", NULL,
};

/* clang-format on */

bool is_original_variable(const char *variable)
{
    return strv_has(original_variables, bytes_of(variable));
}

bool keep_following_catalogue(struct config_edit *edit, const char *name, struct error *error)
{
    const struct credential *before = config_credential(edit->before, bytes_of(name));
    const struct provider *provider = catalogue_find(bytes_of(name));
    if (!provider || (before && !before->follows_catalogue))
        return true;
    for (strv variable = provider->variables; *variable; variable++)
        if (!is_original_variable(*variable))
            return yaml_edit_set(&edit->doc, STRV("credentials", name, "catalogue"), "true", error);
    return true;
}

static bool names_host(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->allow.count; i++) {
        const struct allowance *entry = &config->allow.items[i];
        if (string_is(entry->host.name, name) ||
            (entry->is_tunnel && host_name_matches(entry->host.name, name)))
            return true;
    }
    for (size_t i = 0; i < config->credentials.count; i++) {
        const struct host_list *hosts = &config->credentials.items[i].hosts;
        for (size_t j = 0; hosts->is_written && j < hosts->count; j++)
            if (host_name_matches(hosts->items[j].name, name))
                return true;
    }
    return false;
}

void yield_added_hosts(struct config *config)
{
    for (size_t i = 0; i < config->credentials.count; i++) {
        struct host_list *hosts = &config->credentials.items[i].hosts;
        size_t kept = 0;
        for (size_t j = 0; j < hosts->count; j++) {
            const char *name = hosts->items[j].name;
            if (hosts->is_written || !strv_has(added_hosts, bytes_of(name)) ||
                !names_host(config, name))
                hosts->items[kept++] = hosts->items[j];
        }
        hosts->count = kept;
    }
}
