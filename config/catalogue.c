#include "config/catalogue.h"

#define BEARER            NAMES("Authorization")
#define BEARER_OR_API_KEY NAMES("Authorization", "x-api-key")

/* clang-format off */
const struct provider catalogue[] = {
    {"OpenRouter", NAMES("OPENROUTER_API_KEY"), NAMES("openrouter.ai"),
     .places = {.headers = BEARER}, .also_reads = {.headers = NAMES("x-api-key")},
     .prefixes = NAMES("sk-or-v1-"), .serves_models = true,
     .url_variables = NAMES("OPENROUTER_BASE_URL")},
    {"OpenAI", NAMES("OPENAI_API_KEY"), NAMES("api.openai.com"),
     .places = {.headers = BEARER, .subprotocol = NAMES("openai-insecure-api-key.{}")},
     .also_reads = {.headers = NAMES("api-key")},
     .prefixes = NAMES("sk-proj-", "sk-svcacct-", "sk-admin-", "sk-"), .serves_models = true,
     .url_variables = NAMES("OPENAI_BASE_URL", "OPENAI_API_BASE"), .hermes_name = "openai-api"},
    {"Anthropic", NAMES("ANTHROPIC_API_KEY"), NAMES("api.anthropic.com"),
     .places = {.headers = NAMES("x-api-key", "Authorization")},
     .prefixes = NAMES("sk-ant-api03-", "sk-ant-api"), .serves_models = true,
     .url_variables = NAMES("ANTHROPIC_BASE_URL"), .hermes_name = "anthropic"},
    {"Claude subscription", NAMES("CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_TOKEN"),
     NAMES("api.anthropic.com"),
     .places = {.headers = BEARER},
     .prefixes = NAMES("sk-ant-oat01-", "sk-ant-oat01"), .serves_models = true,
     .url_variables = NAMES("ANTHROPIC_BASE_URL"), .hermes_name = "anthropic"},
    {"Google Gemini", NAMES("GEMINI_API_KEY", "GOOGLE_API_KEY"),
     NAMES("generativelanguage.googleapis.com"),
     .places = {.headers = NAMES("x-goog-api-key", "Authorization"), .query = NAMES("key")},
     .also_reads = {.query = NAMES("$key", "access_token", "oauth_token", "bearer_token")},
     .prefixes = NAMES("AIza"), .serves_models = true,
     .url_variables = NAMES("GEMINI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), .hermes_name = "gemini"},
    {"Azure OpenAI", NAMES("AZURE_OPENAI_API_KEY"),
     .places = {.headers = NAMES("api-key", "Authorization")}, .serves_models = true,
     .url_variables = NAMES("AZURE_OPENAI_ENDPOINT")},
    {"xAI", NAMES("XAI_API_KEY"), NAMES("api.x.ai"),
     .places = {.headers = BEARER}, .also_reads = {.headers = NAMES("x-api-key")},
     .prefixes = NAMES("xai-"), .serves_models = true,
     .url_variables = NAMES("XAI_BASE_URL"), .hermes_name = "xai"},
    {"Mistral", NAMES("MISTRAL_API_KEY"),
     NAMES("api.mistral.ai", "api.eu.mistral.ai", "api.us.mistral.ai"),
     .places = {.headers = BEARER}, .serves_models = true},
    {"Groq", NAMES("GROQ_API_KEY"), NAMES("api.groq.com"),
     .places = {.headers = BEARER}, .prefixes = NAMES("gsk_"), .serves_models = true,
     .url_variables = NAMES("GROQ_BASE_URL")},
    {"DeepSeek", NAMES("DEEPSEEK_API_KEY"), NAMES("api.deepseek.com"),
     .places = {.headers = BEARER}, .also_reads = {.headers = NAMES("x-api-key")},
     .prefixes = NAMES("sk-"), .serves_models = true,
     .url_variables = NAMES("DEEPSEEK_BASE_URL"), .hermes_name = "deepseek"},
    {"Together", NAMES("TOGETHER_API_KEY"), NAMES("api.together.xyz", "api.together.ai"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = NAMES("TOGETHER_BASE_URL")},
    {"Nous Research", NAMES("NOUS_API_KEY"),
     NAMES("inference-api.nousresearch.com", "inference.nousresearch.com"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = NAMES("NOUS_INFERENCE_BASE_URL", "NOUS_BASE_URL")},
    {"Fireworks", NAMES("FIREWORKS_API_KEY"), NAMES("api.fireworks.ai"),
     .places = {.headers = BEARER}, .prefixes = NAMES("fw_"), .serves_models = true,
     .url_variables = NAMES("FIREWORKS_BASE_URL"), .hermes_name = "fireworks"},
    {"Cerebras", NAMES("CEREBRAS_API_KEY"), NAMES("api.cerebras.ai"),
     .places = {.headers = BEARER}, .prefixes = NAMES("csk-"), .serves_models = true,
     .url_variables = NAMES("CEREBRAS_BASE_URL")},
    {"Perplexity", NAMES("PERPLEXITY_API_KEY"), NAMES("api.perplexity.ai"),
     .places = {.headers = BEARER}, .prefixes = NAMES("pplx-"), .serves_models = true,
     .url_variables = NAMES("PERPLEXITY_BASE_URL")},
    {"Cohere", NAMES("CO_API_KEY", "COHERE_API_KEY"), NAMES("api.cohere.com", "api.cohere.ai"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = NAMES("CO_API_URL")},
    {"Z.AI", NAMES("GLM_API_KEY", "ZAI_API_KEY", "Z_AI_API_KEY"),
     NAMES("api.z.ai", "open.bigmodel.cn"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = NAMES("GLM_BASE_URL"), .hermes_name = "zai"},
    {"Kimi", NAMES("KIMI_API_KEY", "KIMI_CODING_API_KEY"),
     NAMES("api.moonshot.ai", "api.kimi.com"),
     .places = {.headers = BEARER_OR_API_KEY},
     .prefixes = NAMES("sk-", "sk-kimi-"), .serves_models = true,
     .url_variables = NAMES("KIMI_BASE_URL"), .hermes_name = "kimi-coding"},
    {"Kimi China", NAMES("KIMI_CN_API_KEY"), NAMES("api.moonshot.cn"),
     .places = {.headers = BEARER_OR_API_KEY}, .prefixes = NAMES("sk-"),
     .serves_models = true, .hermes_name = "kimi-coding-cn"},
    {"MiniMax", NAMES("MINIMAX_API_KEY"), NAMES("api.minimax.io"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = NAMES("MINIMAX_BASE_URL"), .hermes_name = "minimax"},
    {"MiniMax China", NAMES("MINIMAX_CN_API_KEY"), NAMES("api.minimaxi.com"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = NAMES("MINIMAX_CN_BASE_URL"), .hermes_name = "minimax-cn"},
    {"Alibaba DashScope", NAMES("DASHSCOPE_API_KEY"),
     NAMES("dashscope-intl.aliyuncs.com", "dashscope.aliyuncs.com",
           "coding-intl.dashscope.aliyuncs.com"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = NAMES("DASHSCOPE_BASE_URL"), .hermes_name = "alibaba"},
    {"Alibaba Coding Plan", NAMES("ALIBABA_CODING_PLAN_API_KEY"),
     NAMES("coding-intl.dashscope.aliyuncs.com"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = NAMES("ALIBABA_CODING_PLAN_BASE_URL"), .hermes_name = "alibaba-coding-plan"},
    {"Qwen Portal", NAMES("QWEN_API_KEY"), NAMES("portal.qwen.ai"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = NAMES("HERMES_QWEN_BASE_URL")},
    {"NVIDIA", NAMES("NVIDIA_API_KEY"), NAMES("integrate.api.nvidia.com"),
     .places = {.headers = BEARER}, .prefixes = NAMES("nvapi-"), .serves_models = true,
     .url_variables = NAMES("NVIDIA_BASE_URL"), .hermes_name = "nvidia"},
    {"Ollama Cloud", NAMES("OLLAMA_API_KEY"), NAMES("ollama.com"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = NAMES("OLLAMA_BASE_URL"), .hermes_name = "ollama-cloud"},
    {"StepFun", NAMES("STEPFUN_API_KEY"), NAMES("api.stepfun.ai", "api.stepfun.com"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = NAMES("STEPFUN_BASE_URL"), .hermes_name = "stepfun"},
    {"Arcee", NAMES("ARCEEAI_API_KEY"), NAMES("api.arcee.ai"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = NAMES("ARCEE_BASE_URL"), .hermes_name = "arcee"},
    {"GMI Cloud", NAMES("GMI_API_KEY"), NAMES("api.gmi-serving.com"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = NAMES("GMI_BASE_URL"), .hermes_name = "gmi"},
    {"Xiaomi MiMo", NAMES("XIAOMI_API_KEY"), NAMES("api.xiaomimimo.com"),
     .places = {.headers = BEARER}, .also_reads = {.headers = NAMES("api-key", "x-api-key")},
     .serves_models = true, .url_variables = NAMES("XIAOMI_BASE_URL"), .hermes_name = "xiaomi"},
    {"Tencent TokenHub", NAMES("TOKENHUB_API_KEY"), NAMES("tokenhub.tencentmaas.com"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = NAMES("TOKENHUB_BASE_URL"), .hermes_name = "tencent-tokenhub"},
    {"OpenCode Zen", NAMES("OPENCODE_ZEN_API_KEY"), NAMES("opencode.ai"),
     .places = {.headers = BEARER_OR_API_KEY},
     .also_reads = {.headers = NAMES("x-goog-api-key")}, .serves_models = true,
     .url_variables = NAMES("OPENCODE_ZEN_BASE_URL"), .hermes_name = "opencode-zen"},
    {"OpenCode Go", NAMES("OPENCODE_GO_API_KEY"), NAMES("opencode.ai"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = NAMES("OPENCODE_GO_BASE_URL"), .hermes_name = "opencode-go"},
    {"Kilo Code", NAMES("KILOCODE_API_KEY"), NAMES("api.kilo.ai"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = NAMES("KILOCODE_BASE_URL"), .hermes_name = "kilocode"},
    {"DeepInfra", NAMES("DEEPINFRA_API_KEY"), NAMES("api.deepinfra.com"),
     .places = {.headers = BEARER}, .also_reads = {.headers = NAMES("x-api-key")},
     .serves_models = true,
     .url_variables = NAMES("DEEPINFRA_BASE_URL"), .hermes_name = "deepinfra"},
    {"Novita", NAMES("NOVITA_API_KEY"), NAMES("api.novita.ai"),
     .places = {.headers = BEARER}, .also_reads = {.headers = NAMES("x-api-key")},
     .serves_models = true, .url_variables = NAMES("NOVITA_BASE_URL"), .hermes_name = "novita"},
    {"Upstage", NAMES("UPSTAGE_API_KEY"), NAMES("api.upstage.ai"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = NAMES("UPSTAGE_BASE_URL"), .hermes_name = "upstage"},
    {"Vercel AI Gateway", NAMES("AI_GATEWAY_API_KEY"), NAMES("ai-gateway.vercel.sh"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = NAMES("AI_GATEWAY_BASE_URL"), .hermes_name = "ai-gateway"},
    {"Azure Foundry", NAMES("AZURE_FOUNDRY_API_KEY"),
     .places = {.headers = NAMES("Authorization", "api-key", "x-api-key")}, .serves_models = true,
     .url_variables = NAMES("AZURE_FOUNDRY_BASE_URL"), .hermes_name = "azure-foundry"},
    {"Amazon Bedrock", NAMES("AWS_BEARER_TOKEN_BEDROCK"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = NAMES("BEDROCK_BASE_URL")},
    {"LM Studio", NAMES("LM_API_KEY"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = NAMES("LM_BASE_URL"), .hermes_name = "lmstudio"},
    {"Custom endpoint", NAMES("CUSTOM_API_KEY"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = NAMES("CUSTOM_BASE_URL"), .hermes_name = "custom"},

    /* These two also open an account's repositories, so they are granted only when asked for. */
    {"GitHub Copilot", NAMES("COPILOT_GITHUB_TOKEN"),
     NAMES("api.githubcopilot.com", "api.individual.githubcopilot.com",
           "api.business.githubcopilot.com", "api.enterprise.githubcopilot.com", "api.github.com"),
     .places = {.headers = BEARER}, .prefixes = NAMES("gho_", "github_pat_", "ghu_"),
     .url_variables = NAMES("COPILOT_API_BASE_URL"), .hermes_name = "copilot"},
    {"Hugging Face", NAMES("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"),
     NAMES("huggingface.co", "router.huggingface.co"),
     .places = {.headers = BEARER}, .prefixes = NAMES("hf_"), .serves_git = true,
     .url_variables = NAMES("HF_BASE_URL"), .hermes_name = "huggingface"},

    {"GitHub", NAMES("GH_TOKEN", "GITHUB_TOKEN"),
     NAMES("github.com", "api.github.com", "uploads.github.com", "raw.githubusercontent.com"),
     .places = {.headers = BEARER}, .also_reads = {.query = NAMES("access_token")},
     .prefixes = NAMES("ghp_", "github_pat_", "gho_", "ghs_", "ghu_"), .serves_git = true},
    {"GitLab", NAMES("GITLAB_TOKEN"), NAMES("gitlab.com"),
     .places = {.headers = NAMES("PRIVATE-TOKEN", "Authorization")},
     .also_reads = {.headers = NAMES("JOB-TOKEN", "Deploy-Token"),
                    .query = NAMES("private_token", "access_token", "job_token")},
     .prefixes = NAMES("glpat-"), .serves_git = true},
    {"Slack bot", NAMES("SLACK_BOT_TOKEN"), NAMES("slack.com", "files.slack.com"),
     .places = {.headers = BEARER, .body = NAMES("token")}, .also_reads = {.query = NAMES("token")},
     .prefixes = NAMES("xoxb-"), .file_host = "files.slack.com"},
    {"Slack app", NAMES("SLACK_APP_TOKEN"), NAMES("slack.com", "files.slack.com"),
     .places = {.headers = BEARER, .body = NAMES("token")}, .prefixes = NAMES("xapp-")},
    {"Telegram", NAMES("TELEGRAM_BOT_TOKEN"), NAMES("api.telegram.org"),
     .places = {.path = NAMES("/bot{}/", "/file/bot{}/")}, .shape = SHAPE_NUMBERED},
    {"Stripe", NAMES("STRIPE_API_KEY", "STRIPE_SECRET_KEY"),
     NAMES("api.stripe.com", "files.stripe.com"),
     .places = {.headers = BEARER}, .also_reads = {.query = NAMES("key")},
     .prefixes = NAMES("sk_live_", "sk_test_", "rk_live_", "rk_test_")},
    {"Tavily", NAMES("TAVILY_API_KEY"), NAMES("api.tavily.com"),
     .places = {.headers = BEARER, .body = NAMES("api_key")}, .prefixes = NAMES("tvly-"),
     .url_variables = NAMES("TAVILY_BASE_URL")},
    {"Exa", NAMES("EXA_API_KEY"), NAMES("api.exa.ai"),
     .places = {.headers = NAMES("x-api-key", "Authorization")}},
    {"Firecrawl", NAMES("FIRECRAWL_API_KEY"), NAMES("api.firecrawl.dev"),
     .places = {.headers = BEARER}, .prefixes = NAMES("fc-"),
     .url_variables = NAMES("FIRECRAWL_API_URL")},
    {"Brave Search", NAMES("BRAVE_API_KEY", "BRAVE_SEARCH_API_KEY"), NAMES("api.search.brave.com"),
     .places = {.headers = NAMES("X-Subscription-Token")}},
    {"ElevenLabs", NAMES("ELEVENLABS_API_KEY"),
     NAMES("api.elevenlabs.io", "api.us.elevenlabs.io", "api.eu.residency.elevenlabs.io",
           "api.in.residency.elevenlabs.io", "api.sg.residency.elevenlabs.io"),
     .places = {.headers = NAMES("xi-api-key")}},
    {"fal", NAMES("FAL_KEY"),
     NAMES("fal.run", "queue.fal.run", "rest.fal.ai", "falrun.com", "queue.falrun.com"),
     .places = {.headers = BEARER}, .shape = SHAPE_PAIR},
    {"OpenAI voice", NAMES("VOICE_TOOLS_OPENAI_KEY"), NAMES("api.openai.com"),
     .places = {.headers = BEARER}, .prefixes = NAMES("sk-proj-"),
     .url_variables = NAMES("STT_OPENAI_BASE_URL")},
    {"Parallel", NAMES("PARALLEL_API_KEY"), NAMES("api.parallel.ai"),
     .places = {.headers = NAMES("x-api-key", "Authorization")},
     .url_variables = NAMES("PARALLEL_BASE_URL")},
    {"Browserbase", NAMES("BROWSERBASE_API_KEY"), NAMES("api.browserbase.com"),
     .places = {.headers = NAMES("X-BB-API-Key")},
     .url_variables = NAMES("BROWSERBASE_BASE_URL")},
    {"Browser Use", NAMES("BROWSER_USE_API_KEY"), NAMES("api.browser-use.com"),
     .places = {.headers = NAMES("X-Browser-Use-API-Key", "Authorization")}},
    {"Camofox", NAMES("CAMOFOX_API_KEY"),
     .places = {.headers = BEARER},
     .url_variables = NAMES("CAMOFOX_URL")},
    {"Krea", NAMES("KREA_API_KEY"), NAMES("api.krea.ai"),
     .places = {.headers = BEARER}},
    {"Nous tool gateway", NAMES("TOOL_GATEWAY_USER_TOKEN"),
     NAMES("firecrawl-gateway.nousresearch.com", "fal-queue-gateway.nousresearch.com",
           "openai-audio-gateway.nousresearch.com", "browser-use-gateway.nousresearch.com",
           "krea-gateway.nousresearch.com", "modal-gateway.nousresearch.com"),
     .places = {.headers = NAMES("Authorization", "X-Browser-Use-API-Key")}},
    {"Daytona", NAMES("DAYTONA_API_KEY"), NAMES("app.daytona.io"),
     .places = {.headers = BEARER},
     .url_variables = NAMES("DAYTONA_API_URL")},
    {"Honcho", NAMES("HONCHO_API_KEY"), NAMES("api.honcho.dev"),
     .places = {.headers = BEARER},
     .url_variables = NAMES("HONCHO_BASE_URL")},
    {"Hindsight", NAMES("HINDSIGHT_API_KEY"), NAMES("api.hindsight.vectorize.io"),
     .places = {.headers = BEARER},
     .url_variables = NAMES("HINDSIGHT_API_URL")},
    {"Supermemory", NAMES("SUPERMEMORY_API_KEY"), NAMES("api.supermemory.ai"),
     .places = {.headers = BEARER},
     .url_variables = NAMES("SUPERMEMORY_BASE_URL")},
    {"Mem0", NAMES("MEM0_API_KEY"), NAMES("api.mem0.ai"),
     .places = {.headers = BEARER_OR_API_KEY},
     .url_variables = NAMES("MEM0_HOST")},
    {"RetainDB", NAMES("RETAINDB_API_KEY"), NAMES("api.retaindb.com"),
     .places = {.headers = BEARER_OR_API_KEY},
     .url_variables = NAMES("RETAINDB_BASE_URL")},
    {"OpenViking", NAMES("OPENVIKING_API_KEY"),
     .places = {.headers = BEARER_OR_API_KEY},
     .url_variables = NAMES("OPENVIKING_ENDPOINT")},

    /* The public key is the user name beside the secret one. Without a token of its own, it would
     * be refused as somebody else's key. */
    {"Langfuse", NAMES("HERMES_LANGFUSE_SECRET_KEY", "LANGFUSE_SECRET_KEY"),
     NAMES("cloud.langfuse.com", "us.cloud.langfuse.com"),
     .places = {.headers = BEARER}, .prefixes = NAMES("sk-lf-"),
     .url_variables = NAMES("HERMES_LANGFUSE_BASE_URL", "LANGFUSE_BASE_URL")},
    {"Langfuse public key", NAMES("HERMES_LANGFUSE_PUBLIC_KEY", "LANGFUSE_PUBLIC_KEY"),
     NAMES("cloud.langfuse.com", "us.cloud.langfuse.com"),
     .places = {.headers = BEARER},
     .url_variables = NAMES("HERMES_LANGFUSE_BASE_URL", "LANGFUSE_BASE_URL")},

    {"Notion", NAMES("NOTION_API_KEY"), NAMES("api.notion.com"),
     .places = {.headers = BEARER}},
    {"Linear", NAMES("LINEAR_API_KEY"), NAMES("api.linear.app"),
     .places = {.headers = BEARER}},
    {"Airtable", NAMES("AIRTABLE_API_KEY"), NAMES("api.airtable.com"),
     .places = {.headers = BEARER}},
    {"Tenor", NAMES("TENOR_API_KEY"), NAMES("tenor.googleapis.com"),
     .places = {.headers = NAMES("x-goog-api-key"), .query = NAMES("key")},
     .prefixes = NAMES("AIza")},
    {"Discord", NAMES("DISCORD_BOT_TOKEN"), NAMES("discord.com"),
     .places = {.headers = BEARER}},
    {"Home Assistant", NAMES("HASS_TOKEN"),
     .places = {.headers = BEARER},
     .url_variables = NAMES("HASS_URL")},

    {"AWS", NAMES(AWS_ID_VARIABLE), .kind = KEY_AWS,
     .companions = NAMES(AWS_SECRET_VARIABLE, AWS_SESSION_VARIABLE),
     .also_reads = {.query = NAMES("X-Amz-Credential", "AWSAccessKeyId")},
     .prefixes = NAMES("AKIA", "ASIA")},
    {"Google Cloud", NAMES(GOOGLE_VARIABLE), NAMES("*.googleapis.com"), .kind = KEY_GOOGLE,
     .places = {.headers = BEARER},
     .also_reads = {.headers = NAMES("x-goog-api-key"),
                    .query = NAMES("key", "$key", "access_token", "oauth_token", "bearer_token")}},
};
/* clang-format on */

const size_t catalogue_size = COUNT(catalogue);

const struct provider *catalogue_find(struct bytes variable)
{
    for (size_t i = 0; i < catalogue_size; i++)
        if (names_have(catalogue[i].variables, variable))
            return &catalogue[i];
    return NULL;
}

bool provider_has_host(const struct provider *provider, const struct host *host)
{
    return (!host->port || host->port == PORT_HTTPS) &&
           names_have(provider->hosts, bytes_of(host->name));
}

struct bytes catalogue_prefix(struct bytes key)
{
    struct bytes longest = NO_BYTES;
    for (size_t i = 0; i < catalogue_size; i++)
        for (names prefix = catalogue[i].prefixes; prefix && *prefix; prefix++)
            if (bytes_starts(key, *prefix) && strlen(*prefix) > longest.len)
                longest = bytes_of(*prefix);
    return longest;
}

static bool is_among(struct bytes word, names list)
{
    for (; *list; list++)
        if (bytes_is_nocase(word, *list))
            return true;
    return false;
}

static bool ends_among(struct bytes word, names list)
{
    for (; word.len; bytes_take(&word, 1))
        if (is_among(word, list))
            return true;
    return false;
}

bool name_looks_secret(struct bytes name)
{
    names whole = NAMES("KEY", "KEYS", "PASS", "PAT", "AUTH", "DSN", "COOKIE");
    names endings =
        NAMES("TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY",
              "ACCESSKEY", "SECRETKEY", "PRIVATEKEY", "CREDENTIAL", "CREDENTIALS");
    names harmless = NAMES("SOCK", "FILE", "PATH", "DIR", "URL", "LIMIT", "COUNT", "TTL", "TYPE");

    bool secret = false;
    struct bytes word = NO_BYTES;
    while (name.len) {
        word = bytes_cut(&name, '_');
        secret = secret || is_among(word, whole) || ends_among(word, endings);
    }
    return secret && !is_among(word, harmless);
}

static bool url_has_password(struct bytes value)
{
    size_t scheme = bytes_find(value, BYTES("://"));
    if (scheme == NOT_FOUND)
        return false;

    bytes_take(&value, scheme + 3);
    struct bytes authority = bytes_take_until(&value, "/ ");
    struct bytes password = bytes_take_until(&authority, "@");
    bytes_cut(&password, ':');
    return authority.len && password.len;
}

static bool is_key_byte(int c)
{
    return is_alnum(c) || c == '-' || c == '_';
}

static bool is_not_digit(int c)
{
    return !is_digit(c);
}

bool text_has_key(struct bytes value)
{
    for (; value.len; bytes_take(&value, 1)) {
        struct bytes word = bytes_take_while(&value, is_key_byte);
        if (word.len >= 20 && catalogue_prefix(word).len && !bytes_has(word, "hegress") &&
            !bytes_all(word, is_not_digit))
            return true;
    }
    return false;
}

bool text_may_hold_secret(struct bytes text)
{
    return text_has_key(text) || url_has_password(text);
}

static bool is_name_byte(int c)
{
    return is_alnum(c) || c == '_';
}

bool name_is_variable(struct bytes name)
{
    return name.len && !is_digit(bytes_peek(name, 0)) && bytes_all(name, is_name_byte);
}
