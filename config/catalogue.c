#include "config/catalogue.h"

#define BEARER            STRV("Authorization")
#define BEARER_OR_API_KEY STRV("Authorization", "x-api-key")

/* clang-format off */
const struct provider catalogue[] = {
    {"OpenRouter", STRV("OPENROUTER_API_KEY"), STRV("openrouter.ai"),
     .places = {.headers = BEARER}, .also_reads = {.headers = STRV("x-api-key")},
     .prefixes = STRV("sk-or-v1-"), .serves_models = true,
     .url_variables = STRV("OPENROUTER_BASE_URL")},
    {"OpenAI", STRV("OPENAI_API_KEY"), STRV("api.openai.com"),
     .places = {.headers = BEARER, .subprotocol = STRV("openai-insecure-api-key.{}")},
     .also_reads = {.headers = STRV("api-key")},
     .prefixes = STRV("sk-proj-", "sk-svcacct-", "sk-admin-", "sk-"), .serves_models = true,
     .url_variables = STRV("OPENAI_BASE_URL", "OPENAI_API_BASE"), .hermes_name = "openai-api"},
    {"Anthropic", STRV("ANTHROPIC_API_KEY"), STRV("api.anthropic.com"),
     .places = {.headers = STRV("x-api-key", "Authorization")},
     .prefixes = STRV("sk-ant-api03-", "sk-ant-api"), .serves_models = true,
     .url_variables = STRV("ANTHROPIC_BASE_URL"), .hermes_name = "anthropic"},
    {"Claude subscription", STRV("CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_TOKEN"),
     STRV("api.anthropic.com"),
     .places = {.headers = BEARER},
     .prefixes = STRV("sk-ant-oat01-", "sk-ant-oat01"), .serves_models = true,
     .url_variables = STRV("ANTHROPIC_BASE_URL"), .hermes_name = "anthropic"},
    {"Google Gemini", STRV("GEMINI_API_KEY", "GOOGLE_API_KEY"),
     STRV("generativelanguage.googleapis.com"),
     .places = {.headers = STRV("x-goog-api-key", "Authorization"), .query = STRV("key")},
     .also_reads = {.query = STRV("$key", "access_token", "oauth_token", "bearer_token")},
     .prefixes = STRV("AIza"), .serves_models = true,
     .url_variables = STRV("GEMINI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), .hermes_name = "gemini"},
    {"Azure OpenAI", STRV("AZURE_OPENAI_API_KEY"),
     .places = {.headers = STRV("api-key", "Authorization")}, .serves_models = true,
     .url_variables = STRV("AZURE_OPENAI_ENDPOINT")},
    {"xAI", STRV("XAI_API_KEY"), STRV("api.x.ai"),
     .places = {.headers = BEARER}, .also_reads = {.headers = STRV("x-api-key")},
     .prefixes = STRV("xai-"), .serves_models = true,
     .url_variables = STRV("XAI_BASE_URL"), .hermes_name = "xai"},
    {"Mistral", STRV("MISTRAL_API_KEY"),
     STRV("api.mistral.ai", "api.eu.mistral.ai", "api.us.mistral.ai"),
     .places = {.headers = BEARER}, .serves_models = true},
    {"Groq", STRV("GROQ_API_KEY"), STRV("api.groq.com"),
     .places = {.headers = BEARER}, .prefixes = STRV("gsk_"), .serves_models = true,
     .url_variables = STRV("GROQ_BASE_URL")},
    {"DeepSeek", STRV("DEEPSEEK_API_KEY"), STRV("api.deepseek.com"),
     .places = {.headers = BEARER}, .also_reads = {.headers = STRV("x-api-key")},
     .prefixes = STRV("sk-"), .serves_models = true,
     .url_variables = STRV("DEEPSEEK_BASE_URL"), .hermes_name = "deepseek"},
    {"Together", STRV("TOGETHER_API_KEY"), STRV("api.together.xyz", "api.together.ai"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = STRV("TOGETHER_BASE_URL")},
    {"Nous Research", STRV("NOUS_API_KEY"),
     STRV("inference-api.nousresearch.com", "inference.nousresearch.com"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = STRV("NOUS_INFERENCE_BASE_URL", "NOUS_BASE_URL")},
    {"Fireworks", STRV("FIREWORKS_API_KEY"), STRV("api.fireworks.ai"),
     .places = {.headers = BEARER}, .prefixes = STRV("fw_"), .serves_models = true,
     .url_variables = STRV("FIREWORKS_BASE_URL"), .hermes_name = "fireworks"},
    {"Cerebras", STRV("CEREBRAS_API_KEY"), STRV("api.cerebras.ai"),
     .places = {.headers = BEARER}, .prefixes = STRV("csk-"), .serves_models = true,
     .url_variables = STRV("CEREBRAS_BASE_URL")},
    {"Perplexity", STRV("PERPLEXITY_API_KEY"), STRV("api.perplexity.ai"),
     .places = {.headers = BEARER}, .prefixes = STRV("pplx-"), .serves_models = true,
     .url_variables = STRV("PERPLEXITY_BASE_URL")},
    {"Cohere", STRV("CO_API_KEY", "COHERE_API_KEY"), STRV("api.cohere.com", "api.cohere.ai"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = STRV("CO_API_URL")},
    {"Z.AI", STRV("GLM_API_KEY", "ZAI_API_KEY", "Z_AI_API_KEY"),
     STRV("api.z.ai", "open.bigmodel.cn"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = STRV("GLM_BASE_URL"), .hermes_name = "zai"},
    {"Kimi", STRV("KIMI_API_KEY", "KIMI_CODING_API_KEY"),
     STRV("api.moonshot.ai", "api.kimi.com"),
     .places = {.headers = BEARER_OR_API_KEY},
     .prefixes = STRV("sk-", "sk-kimi-"), .serves_models = true,
     .url_variables = STRV("KIMI_BASE_URL"), .hermes_name = "kimi-coding"},
    {"Kimi China", STRV("KIMI_CN_API_KEY"), STRV("api.moonshot.cn"),
     .places = {.headers = BEARER_OR_API_KEY}, .prefixes = STRV("sk-"),
     .serves_models = true, .hermes_name = "kimi-coding-cn"},
    {"MiniMax", STRV("MINIMAX_API_KEY"), STRV("api.minimax.io"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = STRV("MINIMAX_BASE_URL"), .hermes_name = "minimax"},
    {"MiniMax China", STRV("MINIMAX_CN_API_KEY"), STRV("api.minimaxi.com"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = STRV("MINIMAX_CN_BASE_URL"), .hermes_name = "minimax-cn"},
    {"Alibaba DashScope", STRV("DASHSCOPE_API_KEY"),
     STRV("dashscope-intl.aliyuncs.com", "dashscope.aliyuncs.com",
           "coding-intl.dashscope.aliyuncs.com"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = STRV("DASHSCOPE_BASE_URL"), .hermes_name = "alibaba"},
    {"Alibaba Coding Plan", STRV("ALIBABA_CODING_PLAN_API_KEY"),
     STRV("coding-intl.dashscope.aliyuncs.com"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = STRV("ALIBABA_CODING_PLAN_BASE_URL"), .hermes_name = "alibaba-coding-plan"},
    {"Qwen Portal", STRV("QWEN_API_KEY"), STRV("portal.qwen.ai"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = STRV("HERMES_QWEN_BASE_URL")},
    {"NVIDIA", STRV("NVIDIA_API_KEY"), STRV("integrate.api.nvidia.com"),
     .places = {.headers = BEARER}, .prefixes = STRV("nvapi-"), .serves_models = true,
     .url_variables = STRV("NVIDIA_BASE_URL"), .hermes_name = "nvidia"},
    {"Ollama Cloud", STRV("OLLAMA_API_KEY"), STRV("ollama.com"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = STRV("OLLAMA_BASE_URL"), .hermes_name = "ollama-cloud"},
    {"StepFun", STRV("STEPFUN_API_KEY"), STRV("api.stepfun.ai", "api.stepfun.com"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = STRV("STEPFUN_BASE_URL"), .hermes_name = "stepfun"},
    {"Arcee", STRV("ARCEEAI_API_KEY"), STRV("api.arcee.ai"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = STRV("ARCEE_BASE_URL"), .hermes_name = "arcee"},
    {"GMI Cloud", STRV("GMI_API_KEY"), STRV("api.gmi-serving.com"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = STRV("GMI_BASE_URL"), .hermes_name = "gmi"},
    {"Xiaomi MiMo", STRV("XIAOMI_API_KEY"), STRV("api.xiaomimimo.com"),
     .places = {.headers = BEARER}, .also_reads = {.headers = STRV("api-key", "x-api-key")},
     .serves_models = true, .url_variables = STRV("XIAOMI_BASE_URL"), .hermes_name = "xiaomi"},
    {"Tencent TokenHub", STRV("TOKENHUB_API_KEY"), STRV("tokenhub.tencentmaas.com"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = STRV("TOKENHUB_BASE_URL"), .hermes_name = "tencent-tokenhub"},
    {"OpenCode Zen", STRV("OPENCODE_ZEN_API_KEY"), STRV("opencode.ai"),
     .places = {.headers = BEARER_OR_API_KEY},
     .also_reads = {.headers = STRV("x-goog-api-key")}, .serves_models = true,
     .url_variables = STRV("OPENCODE_ZEN_BASE_URL"), .hermes_name = "opencode-zen"},
    {"OpenCode Go", STRV("OPENCODE_GO_API_KEY"), STRV("opencode.ai"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = STRV("OPENCODE_GO_BASE_URL"), .hermes_name = "opencode-go"},
    {"Kilo Code", STRV("KILOCODE_API_KEY"), STRV("api.kilo.ai"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = STRV("KILOCODE_BASE_URL"), .hermes_name = "kilocode"},
    {"DeepInfra", STRV("DEEPINFRA_API_KEY"), STRV("api.deepinfra.com"),
     .places = {.headers = BEARER}, .also_reads = {.headers = STRV("x-api-key")},
     .serves_models = true,
     .url_variables = STRV("DEEPINFRA_BASE_URL"), .hermes_name = "deepinfra"},
    {"Novita", STRV("NOVITA_API_KEY"), STRV("api.novita.ai"),
     .places = {.headers = BEARER}, .also_reads = {.headers = STRV("x-api-key")},
     .serves_models = true, .url_variables = STRV("NOVITA_BASE_URL"), .hermes_name = "novita"},
    {"Upstage", STRV("UPSTAGE_API_KEY"), STRV("api.upstage.ai"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = STRV("UPSTAGE_BASE_URL"), .hermes_name = "upstage"},
    {"Vercel AI Gateway", STRV("AI_GATEWAY_API_KEY"), STRV("ai-gateway.vercel.sh"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = STRV("AI_GATEWAY_BASE_URL"), .hermes_name = "ai-gateway"},
    {"Azure Foundry", STRV("AZURE_FOUNDRY_API_KEY"),
     .places = {.headers = STRV("Authorization", "api-key", "x-api-key")}, .serves_models = true,
     .url_variables = STRV("AZURE_FOUNDRY_BASE_URL"), .hermes_name = "azure-foundry"},
    {"Amazon Bedrock", STRV("AWS_BEARER_TOKEN_BEDROCK"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = STRV("BEDROCK_BASE_URL")},
    {"LM Studio", STRV("LM_API_KEY"),
     .places = {.headers = BEARER}, .serves_models = true,
     .url_variables = STRV("LM_BASE_URL"), .hermes_name = "lmstudio"},
    {"Custom endpoint", STRV("CUSTOM_API_KEY"),
     .places = {.headers = BEARER_OR_API_KEY}, .serves_models = true,
     .url_variables = STRV("CUSTOM_BASE_URL"), .hermes_name = "custom"},

    /* These two also open an account's repositories, so they are granted only when asked for. */
    {"GitHub Copilot", STRV("COPILOT_GITHUB_TOKEN"),
     STRV("api.githubcopilot.com", "api.individual.githubcopilot.com",
           "api.business.githubcopilot.com", "api.enterprise.githubcopilot.com", "api.github.com"),
     .places = {.headers = BEARER}, .prefixes = STRV("gho_", "github_pat_", "ghu_"),
     .url_variables = STRV("COPILOT_API_BASE_URL"), .hermes_name = "copilot"},
    {"Hugging Face", STRV("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"),
     STRV("huggingface.co", "router.huggingface.co"),
     .places = {.headers = BEARER}, .prefixes = STRV("hf_"), .serves_git = true,
     .url_variables = STRV("HF_BASE_URL"), .hermes_name = "huggingface"},

    {"GitHub", STRV("GH_TOKEN", "GITHUB_TOKEN"),
     STRV("github.com", "api.github.com", "uploads.github.com", "raw.githubusercontent.com"),
     .places = {.headers = BEARER}, .also_reads = {.query = STRV("access_token")},
     .prefixes = STRV("ghp_", "github_pat_", "gho_", "ghs_", "ghu_"), .serves_git = true,
     .is_free = true},
    {"GitLab", STRV("GITLAB_TOKEN"), STRV("gitlab.com"),
     .places = {.headers = STRV("PRIVATE-TOKEN", "Authorization")},
     .also_reads = {.headers = STRV("JOB-TOKEN", "Deploy-Token"),
                    .query = STRV("private_token", "access_token", "job_token")},
     .prefixes = STRV("glpat-"), .serves_git = true, .is_free = true},
    {"Slack bot", STRV("SLACK_BOT_TOKEN"), STRV("slack.com", "files.slack.com"),
     .places = {.headers = BEARER, .body = STRV("token")}, .also_reads = {.query = STRV("token")},
     .prefixes = STRV("xoxb-"), .file_host = "files.slack.com", .is_free = true},
    {"Slack app", STRV("SLACK_APP_TOKEN"), STRV("slack.com", "files.slack.com"),
     .places = {.headers = BEARER, .body = STRV("token")}, .prefixes = STRV("xapp-"),
     .is_free = true},
    {"Telegram", STRV("TELEGRAM_BOT_TOKEN"), STRV("api.telegram.org"),
     .places = {.path = STRV("/bot{}/", "/file/bot{}/")}, .shape = SHAPE_NUMBERED,
     .is_free = true},
    {"Stripe", STRV("STRIPE_API_KEY", "STRIPE_SECRET_KEY"),
     STRV("api.stripe.com", "files.stripe.com"),
     .places = {.headers = BEARER}, .also_reads = {.query = STRV("key")},
     .prefixes = STRV("sk_live_", "sk_test_", "rk_live_", "rk_test_"), .is_free = true},
    {"Tavily", STRV("TAVILY_API_KEY"), STRV("api.tavily.com"),
     .places = {.headers = BEARER, .body = STRV("api_key")}, .prefixes = STRV("tvly-"),
     .url_variables = STRV("TAVILY_BASE_URL")},
    {"Exa", STRV("EXA_API_KEY"), STRV("api.exa.ai"),
     .places = {.headers = STRV("x-api-key", "Authorization")}},
    {"Firecrawl", STRV("FIRECRAWL_API_KEY"), STRV("api.firecrawl.dev"),
     .places = {.headers = BEARER}, .prefixes = STRV("fc-"),
     .url_variables = STRV("FIRECRAWL_API_URL")},
    {"Brave Search", STRV("BRAVE_API_KEY", "BRAVE_SEARCH_API_KEY"), STRV("api.search.brave.com"),
     .places = {.headers = STRV("X-Subscription-Token")}},
    {"ElevenLabs", STRV("ELEVENLABS_API_KEY"),
     STRV("api.elevenlabs.io", "api.us.elevenlabs.io", "api.eu.residency.elevenlabs.io",
           "api.in.residency.elevenlabs.io", "api.sg.residency.elevenlabs.io"),
     .places = {.headers = STRV("xi-api-key")}},
    {"fal", STRV("FAL_KEY"),
     STRV("fal.run", "queue.fal.run", "rest.fal.ai", "falrun.com", "queue.falrun.com"),
     .places = {.headers = BEARER}, .shape = SHAPE_PAIR},
    {"OpenAI voice", STRV("VOICE_TOOLS_OPENAI_KEY"), STRV("api.openai.com"),
     .places = {.headers = BEARER}, .prefixes = STRV("sk-proj-"),
     .url_variables = STRV("STT_OPENAI_BASE_URL")},
    {"Parallel", STRV("PARALLEL_API_KEY"), STRV("api.parallel.ai"),
     .places = {.headers = STRV("x-api-key", "Authorization")},
     .url_variables = STRV("PARALLEL_BASE_URL")},
    {"Browserbase", STRV("BROWSERBASE_API_KEY"), STRV("api.browserbase.com"),
     .places = {.headers = STRV("X-BB-API-Key")},
     .url_variables = STRV("BROWSERBASE_BASE_URL")},
    {"Browser Use", STRV("BROWSER_USE_API_KEY"), STRV("api.browser-use.com"),
     .places = {.headers = STRV("X-Browser-Use-API-Key", "Authorization")}},
    {"Camofox", STRV("CAMOFOX_API_KEY"),
     .places = {.headers = BEARER},
     .url_variables = STRV("CAMOFOX_URL"), .is_free = true},
    {"Krea", STRV("KREA_API_KEY"), STRV("api.krea.ai"),
     .places = {.headers = BEARER}},
    {"Nous tool gateway", STRV("TOOL_GATEWAY_USER_TOKEN"),
     STRV("firecrawl-gateway.nousresearch.com", "fal-queue-gateway.nousresearch.com",
           "openai-audio-gateway.nousresearch.com", "browser-use-gateway.nousresearch.com",
           "krea-gateway.nousresearch.com", "modal-gateway.nousresearch.com"),
     .places = {.headers = STRV("Authorization", "X-Browser-Use-API-Key")}},
    {"Daytona", STRV("DAYTONA_API_KEY"), STRV("app.daytona.io"),
     .places = {.headers = BEARER},
     .url_variables = STRV("DAYTONA_API_URL")},
    {"Honcho", STRV("HONCHO_API_KEY"), STRV("api.honcho.dev"),
     .places = {.headers = BEARER},
     .url_variables = STRV("HONCHO_BASE_URL")},
    {"Hindsight", STRV("HINDSIGHT_API_KEY"), STRV("api.hindsight.vectorize.io"),
     .places = {.headers = BEARER},
     .url_variables = STRV("HINDSIGHT_API_URL")},
    {"Supermemory", STRV("SUPERMEMORY_API_KEY"), STRV("api.supermemory.ai"),
     .places = {.headers = BEARER},
     .url_variables = STRV("SUPERMEMORY_BASE_URL")},
    {"Mem0", STRV("MEM0_API_KEY"), STRV("api.mem0.ai"),
     .places = {.headers = BEARER_OR_API_KEY},
     .url_variables = STRV("MEM0_HOST")},
    {"RetainDB", STRV("RETAINDB_API_KEY"), STRV("api.retaindb.com"),
     .places = {.headers = BEARER_OR_API_KEY},
     .url_variables = STRV("RETAINDB_BASE_URL")},
    {"OpenViking", STRV("OPENVIKING_API_KEY"),
     .places = {.headers = BEARER_OR_API_KEY},
     .url_variables = STRV("OPENVIKING_ENDPOINT"), .is_free = true},

    /* The public key is the user name beside the secret one. Without a token of its own, it would
     * be refused as somebody else's key. */
    {"Langfuse", STRV("HERMES_LANGFUSE_SECRET_KEY", "LANGFUSE_SECRET_KEY"),
     STRV("cloud.langfuse.com", "us.cloud.langfuse.com"),
     .places = {.headers = BEARER}, .prefixes = STRV("sk-lf-"),
     .url_variables = STRV("HERMES_LANGFUSE_BASE_URL", "LANGFUSE_BASE_URL"), .is_free = true},
    {"Langfuse public key", STRV("HERMES_LANGFUSE_PUBLIC_KEY", "LANGFUSE_PUBLIC_KEY"),
     STRV("cloud.langfuse.com", "us.cloud.langfuse.com"),
     .places = {.headers = BEARER},
     .url_variables = STRV("HERMES_LANGFUSE_BASE_URL", "LANGFUSE_BASE_URL"), .is_free = true},

    {"Notion", STRV("NOTION_API_KEY"), STRV("api.notion.com"),
     .places = {.headers = BEARER}, .is_free = true},
    {"Linear", STRV("LINEAR_API_KEY"), STRV("api.linear.app"),
     .places = {.headers = BEARER}, .is_free = true},
    {"Airtable", STRV("AIRTABLE_API_KEY"), STRV("api.airtable.com"),
     .places = {.headers = BEARER}, .is_free = true},
    {"Tenor", STRV("TENOR_API_KEY"), STRV("tenor.googleapis.com"),
     .places = {.headers = STRV("x-goog-api-key"), .query = STRV("key")},
     .prefixes = STRV("AIza"), .is_free = true},
    {"Discord", STRV("DISCORD_BOT_TOKEN"), STRV("discord.com"),
     .places = {.headers = BEARER}, .is_free = true},
    {"Home Assistant", STRV("HASS_TOKEN"),
     .places = {.headers = BEARER},
     .url_variables = STRV("HASS_URL"), .is_free = true},

    {"AWS", STRV(AWS_ID_VARIABLE), .example_host = "bedrock-runtime.us-east-1.amazonaws.com", .kind = KEY_AWS,
     .companions = STRV(AWS_SECRET_VARIABLE, AWS_SESSION_VARIABLE),
     .also_reads = {.query = STRV("X-Amz-Credential", "AWSAccessKeyId")},
     .prefixes = STRV("AKIA", "ASIA")},
    {"Codex login", STRV(CODEX_VARIABLE), STRV("chatgpt.com"), .kind = KEY_CODEX,
     .places = {.headers = BEARER}, .paths = STRV("/backend-api/codex/*", "/backend-api/wham/*")},
    {"Google Cloud", STRV(GOOGLE_VARIABLE), STRV("*.googleapis.com"), .kind = KEY_GOOGLE,
     .places = {.headers = BEARER},
     .also_reads = {.headers = STRV("x-goog-api-key"),
                    .query = STRV("key", "$key", "access_token", "oauth_token", "bearer_token")}},
};
/* clang-format on */

const size_t catalogue_size = COUNT(catalogue);

const struct provider *catalogue_find(struct bytes variable)
{
    for (size_t i = 0; i < catalogue_size; i++)
        if (strv_has(catalogue[i].variables, variable))
            return &catalogue[i];
    return NULL;
}

bool provider_has_host(const struct provider *provider, const struct host *host)
{
    return (!host->port || host->port == PORT_HTTPS) &&
           strv_has(provider->hosts, bytes_of(host->name));
}

struct bytes catalogue_prefix(struct bytes key)
{
    struct bytes longest = NO_BYTES;
    for (size_t i = 0; i < catalogue_size; i++)
        for (strv prefix = catalogue[i].prefixes; prefix && *prefix; prefix++)
            if (bytes_starts(key, *prefix) && strlen(*prefix) > longest.len)
                longest = bytes_of(*prefix);
    return longest;
}

static bool is_among(struct bytes word, strv list)
{
    for (; *list; list++)
        if (bytes_is_nocase(word, *list))
            return true;
    return false;
}

static bool ends_among(struct bytes word, strv list)
{
    for (; word.len; bytes_take(&word, 1))
        if (is_among(word, list))
            return true;
    return false;
}

bool name_looks_secret(struct bytes name)
{
    strv whole = STRV("KEY", "KEYS", "PASS", "PAT", "AUTH", "DSN", "COOKIE");
    strv endings = STRV("TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY",
                        "ACCESSKEY", "SECRETKEY", "PRIVATEKEY", "CREDENTIAL", "CREDENTIALS");
    strv harmless = STRV("SOCK", "FILE", "PATH", "DIR", "URL", "LIMIT", "COUNT", "TTL", "TYPE");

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
