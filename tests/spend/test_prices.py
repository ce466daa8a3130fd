"""The cost of every model in the table, with genai-prices as the oracle."""

import json
import random
from datetime import datetime
from decimal import Decimal

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers

from harness.billing import CHAT, JSON
from harness.egress import REPOSITORY
from harness.keys import bearer, make_key
from harness.model import send_json

TABLE = (REPOSITORY / "proxy/meter/prices.txt").read_text()
SECTIONS = {text.split()[0]: text for text in TABLE.split("\nprovider ")[1:]}
HOSTS = {"azure": "acme.openai.azure.com"}  # The rest have one in the catalogue.


def cases(section: str, dice: random.Random):
    """Each name that a priced model's patterns stand for, with each of its tiers."""
    for entry in section.split("\nmodel ")[1:]:
        patterns, _, rows = entry.partition("\n")
        tiers = {word[5:] for word in rows.split() if word.startswith("tier=")}
        for pattern in patterns.split()[1:] if rows.strip() else []:
            name = pattern.replace("*", "").replace("#", "1")
            for tier in [None, *sorted(tiers)]:
                yield name, tier, dice.choice([2_000, 100_000, 900_000]), "web_search" in rows


def random_usage(dice: random.Random, size: int, searches: bool) -> dict[str, int]:
    plain, cached, written, output = (dice.randint(1, size // 2) for _ in range(4))
    return {
        "input_tokens": plain + cached + written,
        "cache_read_tokens": cached,
        "cache_write_tokens": written,
        "output_tokens": output,
    } | ({"web_searches": dice.randint(1, 5)} if searches else {})


def as_chat(model: str, tier: str | None, usage: dict[str, int]) -> dict:
    details = {"cached_tokens": usage["cache_read_tokens"]}
    details["cache_write_tokens"] = usage["cache_write_tokens"]
    counts = {"prompt_tokens": usage["input_tokens"], "completion_tokens": usage["output_tokens"]}
    counts["server_tool_use"] = {"web_search_requests": usage.get("web_searches")}
    return {
        "model": model,
        "service_tier": tier,
        "usage": counts | {"prompt_tokens_details": details},
    }


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("provider", SECTIONS)
def test_each_model_costs_what_the_oracle_says(egress, upstream, provider):
    dice, variable = random.Random(provider), SECTIONS[provider].split()[1]
    settings = {"hosts": [HOSTS[provider]]} if provider in HOSTS else {}
    settings["in"] = {"headers": ["Authorization"]}
    proxy = egress.serve({variable: make_key(provider)}, credentials={variable: settings})
    host = egress.credentials()[variable]["hosts"][0]
    assert host in egress.pins
    upstream.routes["/"] = lambda call: send_json(call, json.loads(call.read_body()))
    asked = [
        (name, tier, random_usage(dice, size, searches))
        for name, tier, size, searches in cases(SECTIONS[provider], dice)
    ]

    client = proxy.tunnel(host)
    for case in asked:
        body = json.dumps(as_chat(*case)).encode()
        assert (
            client.request("POST", CHAT, bearer(proxy.tokens[variable]) | JSON, body).status == 200
        )

    assert asked
    for (name, tier, usage), record in zip(asked, egress.audit(len(asked)), strict=True):
        expected = calc_price(
            Usage(**usage),
            name,
            provider_id=provider,
            genai_request_timestamp=datetime.fromisoformat(record["time"]),
            price_context={"service_tier": tier, "speed": tier} if tier else None,
        )
        assert record["usd"] is not None, name
        assert abs(Decimal(str(record["usd"])) - expected.total_price) < Decimal("1e-6"), (
            name,
            tier,
        )


def test_the_table_has_every_model_of_the_oracles_release():
    for provider in providers:
        if provider.id in SECTIONS:
            assert SECTIONS[provider.id].count("\nmodel ") == len(provider.models)


def test_doctor_remarks_on_old_prices(configured, clock):
    configured.environment |= clock.environment
    written = datetime.fromisoformat(TABLE.split("\ndate ")[1][:10] + "T00:00Z")

    for days, is_old in (89, False), (92, True):
        clock.shift(int(written.timestamp() - datetime.now().timestamp()) + days * 86400)
        assert ("prices are" in configured("doctor", code=None).stdout) == is_old
