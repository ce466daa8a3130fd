"""What the providers document, kept apart from the program's own catalogue to check it."""

from typing import NamedTuple

BEARER = ("Authorization", "Bearer {}")
API_KEY = ("x-api-key", "{}")


class Entry(NamedTuple):
    variable: str
    hosts: list[str]
    prefix: str = ""
    place: tuple[str, str] = BEARER


CATALOGUE = [
    Entry("OPENROUTER_API_KEY", ["openrouter.ai"], "sk-or-v1-"),
    Entry("OPENAI_API_KEY", ["api.openai.com"], "sk-proj-"),
    Entry("ANTHROPIC_API_KEY", ["api.anthropic.com"], "sk-ant-api", API_KEY),
    Entry("CLAUDE_CODE_OAUTH_TOKEN", ["api.anthropic.com"], "sk-ant-oat01"),
    Entry(
        "GEMINI_API_KEY", ["generativelanguage.googleapis.com"], "AIza", ("x-goog-api-key", "{}")
    ),
    Entry("XAI_API_KEY", ["api.x.ai"], "xai-"),
    Entry("MISTRAL_API_KEY", ["api.mistral.ai", "api.eu.mistral.ai", "api.us.mistral.ai"]),
    Entry("GROQ_API_KEY", ["api.groq.com"], "gsk_"),
    Entry("DEEPSEEK_API_KEY", ["api.deepseek.com"], "sk-"),
    Entry("TOGETHER_API_KEY", ["api.together.xyz", "api.together.ai"]),
    Entry("NOUS_API_KEY", ["inference-api.nousresearch.com", "inference.nousresearch.com"]),
    Entry("FIREWORKS_API_KEY", ["api.fireworks.ai"], "fw_"),
    Entry("CEREBRAS_API_KEY", ["api.cerebras.ai"], "csk-"),
    Entry("PERPLEXITY_API_KEY", ["api.perplexity.ai"], "pplx-"),
    Entry("COHERE_API_KEY", ["api.cohere.com", "api.cohere.ai"]),
    Entry("HF_TOKEN", ["huggingface.co", "router.huggingface.co"], "hf_"),
    Entry(
        "GITHUB_TOKEN",
        ["github.com", "api.github.com", "uploads.github.com", "raw.githubusercontent.com"],
        "ghp_",
        ("Authorization", "token {}"),
    ),
    Entry("GITLAB_TOKEN", ["gitlab.com"], "glpat-", ("PRIVATE-TOKEN", "{}")),
    Entry("SLACK_BOT_TOKEN", ["slack.com", "files.slack.com"], "xoxb-"),
    Entry("SLACK_APP_TOKEN", ["slack.com", "files.slack.com"], "xapp-"),
    Entry("STRIPE_SECRET_KEY", ["api.stripe.com", "files.stripe.com"], "sk_test_"),
    Entry("TAVILY_API_KEY", ["api.tavily.com"], "tvly-"),
    Entry("EXA_API_KEY", ["api.exa.ai"], "", API_KEY),
    Entry("FIRECRAWL_API_KEY", ["api.firecrawl.dev"], "fc-"),
    Entry("BRAVE_API_KEY", ["api.search.brave.com"], "", ("X-Subscription-Token", "{}")),
    Entry(
        "ELEVENLABS_API_KEY",
        [
            f"api{region}.elevenlabs.io"
            for region in ("", ".us", ".eu.residency", ".in.residency", ".sg.residency")
        ],
        "",
        ("xi-api-key", "{}"),
    ),
    Entry(
        "FAL_KEY",
        ["fal.run", "queue.fal.run", "rest.fal.ai", "falrun.com", "queue.falrun.com"],
        "",
        ("Authorization", "Key {}"),
    ),
    Entry("ZAI_API_KEY", ["api.z.ai", "open.bigmodel.cn"]),
    Entry("KIMI_API_KEY", ["api.moonshot.ai", "api.kimi.com"], "sk-kimi-", API_KEY),
    Entry("KIMI_CN_API_KEY", ["api.moonshot.cn"], "sk-"),
    Entry("MINIMAX_API_KEY", ["api.minimax.io"], "", API_KEY),
    Entry("MINIMAX_CN_API_KEY", ["api.minimaxi.com"]),
    Entry("DASHSCOPE_API_KEY", ["dashscope-intl.aliyuncs.com", "dashscope.aliyuncs.com"]),
    Entry("ALIBABA_CODING_PLAN_API_KEY", ["coding-intl.dashscope.aliyuncs.com"]),
    Entry("QWEN_API_KEY", ["portal.qwen.ai"]),
    Entry("NVIDIA_API_KEY", ["integrate.api.nvidia.com"], "nvapi-"),
    Entry("OLLAMA_API_KEY", ["ollama.com"]),
    Entry("COPILOT_GITHUB_TOKEN", ["api.githubcopilot.com", "api.github.com"], "gho_"),
    Entry("STEPFUN_API_KEY", ["api.stepfun.ai", "api.stepfun.com"]),
    Entry("ARCEEAI_API_KEY", ["api.arcee.ai"]),
    Entry("GMI_API_KEY", ["api.gmi-serving.com"]),
    Entry("XIAOMI_API_KEY", ["api.xiaomimimo.com"]),
    Entry("TOKENHUB_API_KEY", ["tokenhub.tencentmaas.com"]),
    Entry("OPENCODE_ZEN_API_KEY", ["opencode.ai"], "", API_KEY),
    Entry("OPENCODE_GO_API_KEY", ["opencode.ai"]),
    Entry("KILOCODE_API_KEY", ["api.kilo.ai"]),
    Entry("DEEPINFRA_API_KEY", ["api.deepinfra.com"]),
    Entry("NOVITA_API_KEY", ["api.novita.ai"]),
    Entry("UPSTAGE_API_KEY", ["api.upstage.ai"]),
    Entry("AI_GATEWAY_API_KEY", ["ai-gateway.vercel.sh"]),
    Entry("VOICE_TOOLS_OPENAI_KEY", ["api.openai.com"], "sk-proj-"),
    Entry("PARALLEL_API_KEY", ["api.parallel.ai"], "", API_KEY),
    Entry("BROWSERBASE_API_KEY", ["api.browserbase.com"], "", ("X-BB-API-Key", "{}")),
    Entry("BROWSER_USE_API_KEY", ["api.browser-use.com"], "", ("X-Browser-Use-API-Key", "{}")),
    Entry("KREA_API_KEY", ["api.krea.ai"]),
    Entry("TOOL_GATEWAY_USER_TOKEN", ["firecrawl-gateway.nousresearch.com"]),
    Entry("DAYTONA_API_KEY", ["app.daytona.io"]),
    Entry("HONCHO_API_KEY", ["api.honcho.dev"]),
    Entry("HINDSIGHT_API_KEY", ["api.hindsight.vectorize.io"]),
    Entry("SUPERMEMORY_API_KEY", ["api.supermemory.ai"]),
    Entry("MEM0_API_KEY", ["api.mem0.ai"], "", ("Authorization", "Token {}")),
    Entry("RETAINDB_API_KEY", ["api.retaindb.com"], "", API_KEY),
    Entry("LANGFUSE_SECRET_KEY", ["cloud.langfuse.com"], "sk-lf-"),
    Entry("LANGFUSE_PUBLIC_KEY", ["cloud.langfuse.com"]),
    Entry("NOTION_API_KEY", ["api.notion.com"]),
    Entry("LINEAR_API_KEY", ["api.linear.app"], "", ("Authorization", "{}")),
    Entry("AIRTABLE_API_KEY", ["api.airtable.com"]),
    Entry("TENOR_API_KEY", ["tenor.googleapis.com"], "AIza", ("x-goog-api-key", "{}")),
    Entry("DISCORD_BOT_TOKEN", ["discord.com"], "", ("Authorization", "Bot {}")),
]

PROVIDER_HOSTS = sorted(
    {host for entry in CATALOGUE for host in entry.hosts} | {"api.telegram.org"}
)
