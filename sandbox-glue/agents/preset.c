#include "sandbox-glue/agents/preset.h"

#include "base/encoding.h"
#include "config/values.h"

/* clang-format off */
static const struct preset_edit claude_edits[] = {
    {".claude.json", STRV("hasCompletedOnboarding"), .value = "true"},
    {".claude.json", STRV("projects", "${PROJECT}", "hasTrustDialogAccepted"), .value = "true"},
    {".claude.json", STRV("projects", "${WORKDIR}", "hasTrustDialogAccepted"), .value = "true"},
    {".claude.json", STRV("customApiKeyResponses"),
     "{\"approved\": [\"${KEY_TAIL}\"], \"rejected\": []}", "ANTHROPIC_API_KEY"},
    {".claude/settings.json", STRV("skipDangerousModePermissionPrompt"), .value = "true"},
    {".claude/settings.json", STRV("sandbox"), .value = "{\"enabled\": false}"},
    {".claude/settings.json", STRV("apiKeyHelper"), .value = NULL},
    {0},
}, codex_edits[] = {
    {".codex/auth.json", NULL, "{\"OPENAI_API_KEY\": \"${OPENAI_API_KEY}\"}", "OPENAI_API_KEY"},
    {".codex/auth.json", NULL,
     "{\"auth_mode\": \"chatgpt\", \"last_refresh\": \"${CODEX_NOW}\", \"tokens\": {"
     "\"id_token\": \"${CODEX_ID_TOKEN}\", \"account_id\": \"${CODEX_ACCOUNT}\", "
     "\"access_token\": \"${" CODEX_VARIABLE "}\", \"refresh_token\": \"${" CODEX_VARIABLE "}\"}}",
     CODEX_VARIABLE},
    {0},
}, aider_edits[] = {
    /* With a fresh cache it fetches no price list, and uses the one that it came with. */
    {".aider/caches/model_prices_and_context_window.json", .value = "{\"none\": {}}"},
    {0},
}, hermes_edits[] = {
    {".hermes/models_dev_cache.json", STRV("none"), .value = "{}"}, /* likewise */
    {".hermes/config.yaml", STRV("model_catalog", "enabled"), .value = "false"},
    {".hermes/config.yaml", STRV("terminal", "backend"), .value = "\"local\""},
    {".hermes/config.yaml", STRV("terminal", "cwd"), .value = "\"${WORKDIR}\""},
    {0},
}, gemini_edits[] = {
    {".gemini/settings.json", STRV("privacy", "usageStatisticsEnabled"), .value = "false"},
    {".gemini/settings.json", STRV("general", "enableAutoUpdate"), .value = "false"},
    {".gemini/settings.json", STRV("security", "auth", "selectedType"), "\"gemini-api-key\"",
     "GEMINI_API_KEY"},
    {0},
};

static const struct preset presets[] = {
    {{"claude", STRV("claude", "--dangerously-skip-permissions"),
      STRV("CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY"),
      STRV("IS_SANDBOX=1", "DISABLE_AUTOUPDATER=1", "DISABLE_INSTALLATION_CHECKS=1",
           "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
           "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1"),
      .bring = STRV(".claude/settings.json", ".claude/keybindings.json", ".claude/CLAUDE.md",
                    ".claude/rules", ".claude/skills", ".claude/agents", ".claude/commands",
                    ".claude/hooks", ".claude/output-styles")},
     "npm install -g @anthropic-ai/claude-code",
     .login_hosts = STRV("api.anthropic.com", "platform.claude.com", "claude.ai"),
     ".claude", "CLAUDE_CONFIG_DIR", .edits = claude_edits},

    {{"codex",
      STRV("codex", "--yolo", "-c", "analytics.enabled=false", "-c", "features.plugins=false",
           "-c", "check_for_update_on_startup=false", "-c", "features.daemon_auto_start=false",
           "-c", "features.api_key_model_discovery=false", "-c", "features.apps=false",
           "-c", "cli_auth_credentials_store=\"file\"",
           "-c", "projects={\"${PROJECT}\"={trust_level=\"trusted\"}}"),
      STRV(CODEX_VARIABLE, "OPENAI_API_KEY"),
      .bring = STRV(".codex/config.toml", ".codex/AGENTS.md", ".codex/skills", ".codex/prompts",
                    ".codex/rules", ".agents/skills")},
     "npm install -g @openai/codex",
     .login_hosts = STRV("auth.openai.com", "chatgpt.com", "api.openai.com"),
     ".codex", "CODEX_HOME", STRV("codex-code-mode-host"), codex_edits,
     STRV("raw.githubusercontent.com/openai/codex/main/announcement_tip.toml")},

    {{"aider",
      STRV("aider", "--yes-always", "--analytics-disable", "--no-check-update",
           "--no-show-release-notes"),
      .environment = STRV("LITELLM_LOCAL_MODEL_COST_MAP=True",
                          "AIDER_CHAT_HISTORY_FILE=${HOME}/.aider.chat.history.md",
                          "AIDER_INPUT_HISTORY_FILE=${HOME}/.aider.input.history"),
      .bring = STRV(".aider.conf.yml", ".aider.model.settings.yml", ".aider.model.metadata.json")},
     "uv tool install --python 3.12 aider-chat", .takes_any_model = true, .edits = aider_edits},

    {{"hermes", STRV("hermes", "--yolo"),
      .environment = STRV("TIRITH_ENABLED=0", "HERMES_DISABLE_LAZY_INSTALLS=1"),
      .bring = STRV(".hermes/config.yaml", ".hermes/.env", ".hermes/SOUL.md", ".hermes/skills",
                    ".hermes/memories")},
     "uv tool install hermes-agent", .takes_any_model = true,
     .folder = ".hermes", "HERMES_HOME", STRV("~/.hermes/hermes-agent"), hermes_edits,
     STRV("pypi.org/pypi/hermes-agent/json", "models.dev/api.json")},

    {{"gemini", STRV("gemini", "--yolo"), STRV("GEMINI_API_KEY"),
      STRV("GEMINI_SANDBOX=false", "GEMINI_CLI_TRUST_WORKSPACE=true", "NO_BROWSER=true"),
      .bring = STRV(".gemini/settings.json", ".gemini/GEMINI.md", ".gemini/skills",
                    ".gemini/commands")},
     "npm install -g @google/gemini-cli",
     .login_hosts = STRV("oauth2.googleapis.com", "cloudcode-pa.googleapis.com",
                         "www.googleapis.com"),
     .edits = gemini_edits},

    {{"opencode", STRV("opencode"),
      .environment = STRV("OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1"),
      .bring = STRV(".config/opencode")},
     "npm install -g @opencode/cli", .takes_any_model = true, .login_hosts = STRV("opencode.ai")},
};
/* clang-format on */

void preset_names(const struct config *config, struct strvec *out)
{
    for (size_t i = 0; i < COUNT(presets); i++)
        STRVEC_ADD(out, presets[i].settings.name);
    for (size_t i = 0; i < config->agents.count; i++)
        strvec_add_once(out, bytes_of(config->agents.items[i].name));
}

static void lay_over(struct agent_settings *settings, const struct agent_settings *users)
{
    settings->name = users->name;
    settings->command = users->command ? users->command : settings->command;
    settings->keys = users->keys ? users->keys : settings->keys;
    settings->allow = users->allow ? users->allow : settings->allow;
    settings->bring = users->bring ? users->bring : settings->bring;
}

bool preset_find(const struct config *config, const char *name, struct preset *out,
                 struct error *error)
{
    *out = (struct preset){0};
    for (size_t i = 0; i < COUNT(presets); i++)
        if (string_is(presets[i].settings.name, name))
            *out = presets[i];
    for (size_t i = 0; i < config->agents.count; i++)
        if (string_is(config->agents.items[i].name, name)) {
            lay_over(&out->settings, &config->agents.items[i]);
            out->users_environment = config->agents.items[i].environment;
        }
    if (out->settings.name)
        return out->settings.command ||
               fail_usage(error, "%s: agents.%s lacks its `command:`", config->file, name);

    AUTO_STRVEC names = {0};
    AUTO_BUF list = {0};
    preset_names(config, &names);
    strv_join(strvec_items(&names), ", ", &list);
    return fail_usage(error,
                      "there is no agent `%s`; choose one of %s, or add it under `agents:` in "
                      "egress.yaml",
                      value_shown(name), buf_string(&list));
}

char *preset_expand(const char *text, strv values, bool as_json)
{
    AUTO_BUF out = {0};
    for (struct bytes rest = bytes_of(text); rest.len;) {
        buf_add(&out, bytes_take(&rest, bytes_find(rest, BYTES("${"))));
        struct bytes after = bytes_from(rest, 2);
        AUTO_STRING *name = bytes_copy(bytes_cut(&after, '}'));
        const char *value = rest.len ? strv_value(values, name) : NULL;
        if (value && as_json)
            json_escape(bytes_of(value), &out);
        else
            buf_add(&out, value ? bytes_of(value) : bytes_first(rest, rest.len - after.len));
        rest = after;
    }
    return string_copy(buf_string(&out));
}
