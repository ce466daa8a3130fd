"""Writes proxy/meter/prices.txt from the installed release of genai-prices.

proxy/meter/prices.h describes the format."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timezone
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path
from typing import Any

from genai_prices.data import providers

TABLE = Path(__file__).resolve().parents[1] / "proxy/meter/prices.txt"

# For each of its providers, the first variable of ours; and the longest answer, where one is known.
PROVIDERS = {
    "anthropic": "ANTHROPIC_API_KEY CLAUDE_CODE_OAUTH_TOKEN most_output=128000",
    "openai": "OPENAI_API_KEY CODEX_LOGIN most_output=128000",
    "google": "GEMINI_API_KEY most_output=128000",
    "azure": "AZURE_OPENAI_API_KEY AZURE_FOUNDRY_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "arcee": "ARCEEAI_API_KEY",
    "cerebras": "CEREBRAS_API_KEY",
    "cohere": "CO_API_KEY",
    "deepseek": "DEEPSEEK_API_KEY",
    "fireworks": "FIREWORKS_API_KEY",
    "groq": "GROQ_API_KEY",
    "minimax": "MINIMAX_API_KEY MINIMAX_CN_API_KEY",
    "mistral": "MISTRAL_API_KEY",
    "moonshotai": "KIMI_API_KEY KIMI_CN_API_KEY",
    "novita": "NOVITA_API_KEY",
    "perplexity": "PERPLEXITY_API_KEY",
    "together": "TOGETHER_API_KEY",
    "x-ai": "XAI_API_KEY",
    "zai": "GLM_API_KEY",
}

UNITS = {
    "input_mtok": "input",
    "cache_read_mtok": "cached",
    "cache_write_mtok": "write",
    "cache_write_1h_mtok": "long_write",
    "input_audio_mtok": "audio_in",
    "output_mtok": "output",
    "output_audio_mtok": "audio_out",
    "web_searches_kcount": "web_search",
    "storage_searches_kcount": "file_search",
    "requests_kcount": "request",
}
HARMLESS_UNITS = {"cache_audio_read_mtok"}  # we price it as audio that is not cached

NOTICE = """\
# Prices of models, written by `make prices`. proxy/meter/prices.h describes the format.
#
# The data is that of genai-prices {version}, https://github.com/pydantic/genai-prices,
# copyright (c) Pydantic Services Inc. 2025 to present, under the MIT License.
date {today}
"""


def glob_of_regex(regex: str) -> list[str]:
    """Only for one that is a literal text with runs of digits."""
    text = re.sub(r"\\d\{(\d)\}", lambda run: r"\d" * int(run[1]), regex)
    if not re.fullmatch(r"\^?([\w/:@-]|\\[.d])*\$?", text):
        return []
    start, end = "" if text.startswith("^") else "*", "" if text.endswith("$") else "*"
    return [start + text.strip("^$").replace(r"\d", "#").replace("\\", "") + end]


def globs_of(clause: Any) -> list[str]:
    shapes = {"equals": "{}", "starts_with": "{}*", "ends_with": "*{}", "contains": "*{}*"}
    ((kind, value),) = vars(clause).items()
    if kind == "or_":
        return [glob for inner in value for glob in globs_of(inner)]
    if kind in shapes:
        return [] if re.search(r"[\s*#]", value) else [shapes[kind].format(value.lower())]
    return glob_of_regex(value) if kind == "regex" else []


def conditions_of(model: Any, today: date) -> Iterator[tuple[list[str], datetime, str | None]]:
    """Each case as its words, a moment in it, and its tier. Later ones override earlier ones."""
    variants = model.price_variants or []
    periods = model.prices if isinstance(model.prices, list) else []
    constraints = [each.constraint for each in (*periods, *variants) if each.constraint]
    days = {each.start_date for each in constraints if hasattr(each, "start_date")}
    windows = [
        (each.start_time, each.end_time) for each in constraints if hasattr(each, "end_time")
    ]
    tiers = {each.when.get("service_tier") or each.when.get("speed") for each in variants}

    starts = {start for start, _ in windows}
    ends = (end for _, end in windows if end not in starts)
    outside = next(ends, time(tzinfo=timezone.utc))
    hours = [([], outside), *(([f"hours={a:%H:%M}-{b:%H:%M}"], a) for a, b in windows)]
    for day in [today, *sorted(day for day in days if day > today)]:
        for words, moment in hours:
            for tier in [None, *sorted(tiers - {None, "default"})]:
                own = [f"from={day}"] * (day != today) + words + [f"tier={tier}"] * bool(tier)
                yield own, datetime.combine(day, moment), tier


def price_at(price: Any, input_tokens: int) -> Decimal:
    passed = [tier.price for tier in getattr(price, "tiers", []) if input_tokens > tier.start]
    return Decimal(passed[-1] if passed else getattr(price, "base", price))


def rows_of(model: Any, today: date) -> list[str]:
    """None for a model that bills by something which the meter does not count, or has no prices."""
    rows = []
    for words, moment, tier in conditions_of(model, today):
        found = model.get_prices(moment, {"service_tier": tier, "speed": tier} if tier else None)
        prices = {unit: price for unit, price in vars(found).items() if price is not None}
        if set(prices) - set(UNITS) - HARMLESS_UNITS or not (prices or "free" in model.id):
            return []
        steps = {step.start for price in prices.values() for step in getattr(price, "tiers", [])}
        for above in [-1, *sorted(steps)]:
            own = [
                f"{UNITS[u]}={price_at(prices[u], above + 1).normalize():f}"
                for u in UNITS
                if u in prices
            ]
            rows.append(" ".join(words + [f"above={above}"] * (above >= 0) + (own or ["input=0"])))
    return rows


def main() -> None:
    today = datetime.now(timezone.utc).date()
    lines = NOTICE.format(version=version("genai-prices"), today=today).splitlines()
    by_id = {provider.id: provider for provider in providers}
    for name, words in PROVIDERS.items():
        lines.append(f"provider {name} {words}")
        for model in by_id[name].models:
            globs = dict.fromkeys(globs_of(model.match) or [model.id.lower()])
            lines.append(f"model {model.context_window or 0} {' '.join(globs)}")
            lines += [f" {row}" for row in rows_of(model, today)]
    TABLE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
