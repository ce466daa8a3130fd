"""What the meter reads from each dialect, and that without a budget it changes nothing."""

import gzip
import json
import subprocess
from decimal import Decimal

import pytest

from harness import http2
from harness.billing import CHAT, JSON, MODEL, ask, cost_of, metered, mint, question, spend
from harness.egress import ACME
from harness.keys import bearer, make_key
from harness.processes import family_of, kib
from harness.upstream import API

PRICES = {MODEL: {"input": 2, "output": 10, "cached_input": 1, "cache_write": 4}}
DECOY = 'data: {"usage":{"prompt_tokens":9,"input_tokens":9,"output_tokens":9}}\n\n'
NESTED = {"usage": {"prompt_tokens": 9, "input_tokens": 9}, "usage.output_tokens": 9}

# Each has 1,000 tokens of input, 400 of them cached, and 300 of output, 100 of them reasoning.
CHAT_USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 300,
    "total_tokens": 1300,
    "prompt_tokens_details": {"cached_tokens": 400},
    "completion_tokens_details": {"reasoning_tokens": 100},
}
RESPONSE = {
    "model": MODEL,
    "output": [{"type": "message", "content": [{"text": DECOY} | NESTED]}],
    "usage": {
        "input_tokens": 1000,
        "input_tokens_details": {"cached_tokens": 400},
        "output_tokens": 300,
        "output_tokens_details": {"reasoning_tokens": 100},
    },
}
MESSAGE = {
    "model": MODEL,
    "content": [{"type": "tool_use", "input": NESTED}, {"type": "text", "text": DECOY}],
    "usage": {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 300},
}
CANDIDATES = {
    "modelVersion": MODEL,
    "candidates": [{"content": {"parts": [{"text": DECOY} | NESTED]}, "finishReason": "STOP"}],
    "usageMetadata": {
        "promptTokenCount": 1000,
        "cachedContentTokenCount": 400,
        "candidatesTokenCount": 200,
        "thoughtsTokenCount": 100,
    },
}
CHOICES = {"model": MODEL, "choices": [{"delta": {"content": DECOY} | NESTED}]}
COST = Decimal(600 * 2 + 400 * 1 + 300 * 10) / 10**6

# The path, the whole answer, and the same as events.
DIALECTS = {
    "chat": (
        CHAT,
        CHOICES | {"usage": CHAT_USAGE},
        [CHOICES | {"usage": None}, CHOICES | {"choices": [], "usage": CHAT_USAGE}],
    ),
    "responses": (
        "/v1/responses",
        RESPONSE,
        [
            {"type": "response.created", "response": {"model": MODEL, "usage": None}},
            {"type": "response.output_text.delta", "delta": DECOY},
            {"type": "response.completed", "response": RESPONSE},
        ],
    ),
    "messages": (
        "/v1/messages",
        MESSAGE,
        [
            {
                "type": "message_start",
                "message": MESSAGE | {"usage": MESSAGE["usage"] | {"output_tokens": 1}},
            },
            {"type": "content_block_delta", "delta": {"text": DECOY}},
            {"type": "message_delta", "usage": {"output_tokens": 300}},
            {"type": "message_stop"},
        ],
    ),
    "gemini": (
        f"/v1beta/models/{MODEL}:generateContent",
        CANDIDATES,
        [{"modelVersion": MODEL, "usageMetadata": {"promptTokenCount": 1000}}, CANDIDATES],
    ),
}


def as_events(events: list[dict], end: str = "\n") -> bytes:
    lines = (f": ping{end}data: {json.dumps(event)}{end}{end}" for event in events)
    return "".join(lines).encode()


def answer_with(upstream, body: bytes, fields=(), status: int = 200) -> None:
    upstream.routes["/"] = lambda call: (call.read_body(), call.reply(body, status, fields))


def serve(egress, **settings):
    return egress.serve(**metered(**settings) | {"prices": PRICES})


def post(proxy, path: str, body: bytes, fields=None, host=API, credential="ACME_KEY"):
    fields = bearer(proxy.tokens[credential]) | JSON | (fields or {})
    return proxy.request("POST", f"https://{host}{path}", fields, body)


def metered_fields(egress, count: int = 1) -> tuple:
    record = egress.audit(count)[-1]
    cost = Decimal(str(record["usd"]))
    return record["model"], record["input_tokens"], record["output_tokens"], cost


@pytest.mark.parametrize("budget", [{}, {"budget": "100/day"}], ids=["watched", "budgeted"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_is_read_in_each_form(egress, upstream, dialect, budget):
    path, whole, events = DIALECTS[dialect]
    proxy, asked = serve(egress, **budget), json.dumps({"model": MODEL}).encode()
    forms = [json.dumps(whole, indent=1).encode(), as_events(events), as_events(events, "\r\n")]

    for number, form in enumerate(forms):
        answer_with(upstream, form)
        assert post(proxy, path, asked).body == form
        assert metered_fields(egress, 2 * number + 1) == (MODEL, 1000, 300, COST)

        packed = gzip.compress(form)
        answer_with(upstream, packed, [("Content-Encoding", "gzip")])
        assert gzip.decompress(post(proxy, path, asked, {"Accept-Encoding": "gzip"}).body) == form
        assert metered_fields(egress, 2 * number + 2) == (MODEL, 1000, 300, COST)
        assert upstream.last.body == asked

    [row] = spend(egress)["rows"]
    assert (row["usd"], row["requests"], row["estimated"]) == (6 * COST, 6, False)
    assert (row["credential"], row["model"], row["input_tokens"]) == ("ACME_KEY", MODEL, 6000)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_stream_is_read_over_http2_a_few_bytes_at_a_time(egress, origin, dialect):
    path, _, events = DIALECTS[dialect]
    proxy, body = serve(egress, budget="100/day"), as_events(events)
    fields = [("authorization", "Bearer " + proxy.tokens["ACME_KEY"])]
    fields.append(("content-type", "application/json"))
    stream = http2.dial(proxy).request("POST", path, fields, end=False)
    stream.write(question(), end=True)

    call = next(origin.calls())
    assert call.whole() == question()
    call.begin()
    for start in range(0, len(body), 7):
        call.write(body[start : start + 7], end=start + 7 >= len(body))

    assert stream.whole() == body
    assert metered_fields(egress) == (MODEL, 1000, 300, COST)


def test_embeddings_have_only_input(egress, upstream):
    answer_with(upstream, b'{"data":[{"embedding":[0.1,-2e-3]}],"usage":{"total_tokens":50}}')

    post(serve(egress), "/v1/embeddings", question())

    assert metered_fields(egress) == (MODEL, 50, 0, Decimal("0.0001"))


@pytest.mark.parametrize("coding", ["gzip", "zstd"])
@pytest.mark.parametrize("budget", [{}, {"budget": "100/day"}], ids=["watched", "budgeted"])
def test_the_model_is_read_from_a_compressed_request(egress, upstream, coding, budget):
    packed = subprocess.check_output([coding, "-c"], input=question(input="word " * 100_000))
    answer_with(upstream, json.dumps({"usage": RESPONSE["usage"]}).encode())

    post(serve(egress, **budget), "/v1/responses", packed, {"Content-Encoding": coding})

    assert upstream.last.body == packed
    assert metered_fields(egress) == (MODEL, 1000, 300, COST)


def test_a_cost_that_openrouter_reports_wins(egress, upstream):
    proxy = egress.serve()
    usage = CHAT_USAGE | {"cost": 1.25e-2}
    answer_with(upstream, json.dumps({"model": "acme/new", "usage": usage}).encode())

    post(proxy, "/api" + CHAT, question(), host="openrouter.ai", credential="OPENROUTER_API_KEY")

    assert metered_fields(egress) == ("acme/new", 1000, 300, Decimal("0.0125"))


def test_anthropic_is_priced_with_no_config(egress, upstream):
    name, model = "ANTHROPIC_API_KEY", "claude-3-5-haiku-20241022"
    proxy = egress.serve({name: make_key("anthropic", "sk-ant-api03-")}, credentials={name: None})
    usage = {
        "input_tokens": 1_000,
        "cache_read_input_tokens": 10_000,
        "cache_creation_input_tokens": 3_000,
        "cache_creation": {"ephemeral_5m_input_tokens": 2_000, "ephemeral_1h_input_tokens": 1_000},
        "output_tokens": 500,
        "server_tool_use": {"web_search_requests": 2},
    }
    answer_with(upstream, json.dumps({"model": model, "usage": usage}).encode())
    fields = {"x-api-key": proxy.tokens[name]} | JSON

    proxy.request("POST", "https://api.anthropic.com/v1/messages", fields, question(model=model))

    cost = Decimal(800 + 800 + 2000 + 1600 + 2000 + 20_000) / 10**6
    assert metered_fields(egress) == (model, 14_000, 500, cost)


def test_without_a_budget_nothing_is_changed_held_or_refused(egress, upstream):
    proxy, asked = serve(egress), question(stream=True, model="unheard-of") + b" not even JSON"
    upstream.hold(CHAT)
    client = proxy.tunnel(API)
    fields = bearer(proxy.tokens["ACME_KEY"]) | {"Content-Length": str(len(asked))}
    client.send_request("POST", CHAT, fields)
    client.send(asked[:-1])

    call = upstream.take()  # before the body is whole
    client.send(asked[-1:])
    assert call.read_body() == asked
    call.begin()
    call.write(b"data: {")
    pieces = client.pieces(client.response_head())
    assert next(pieces) == b"data: {"
    call.write(b'"usage":{"prompt_tokens":7}}\n\n')
    call.end()
    list(pieces)

    [record] = egress.audit(1)
    assert (record["model"], record["input_tokens"], record["usd"]) == ("unheard-of", 7, None)


def test_a_request_that_failed_costs_nothing_and_other_records_are_as_before(egress, upstream):
    proxy = serve(egress, budget="1/day")
    answer_with(upstream, b'{"error":{"message":"slow down"}}', status=429)

    assert post(proxy, CHAT, question()).status == 429
    proxy.get(f"https://{API}/v1/models", bearer(proxy.tokens["ACME_KEY"]))

    assert not any("usd" in record for record in egress.audit(2))
    assert spend(egress)["usd"] == 0


def test_no_prompt_or_answer_is_stored(egress, upstream):
    proxy = serve(egress, budget="1/day")
    answer_with(upstream, json.dumps(DIALECTS["chat"][1] | {"text": "private-answer"}).encode())

    post(proxy, CHAT, question(messages=["private-prompt"]))
    egress("stop")

    assert spend(egress)["usd"] == COST
    stored = b"".join(file.read_bytes() for file in egress.state.rglob("*") if file.is_file())
    assert b"private-" not in stored


def test_a_key_that_comes_back_as_the_model_is_not_recorded(egress, upstream):
    proxy = serve(egress)
    upstream.routes["/"] = lambda call: call.reply(
        json.dumps({"model": upstream.last_key, "usage": CHAT_USAGE}).encode()
    )

    post(proxy, CHAT, question())

    assert egress.audit(1)[0]["model"] == spend(egress)["rows"][0]["model"] == "unknown"


def test_a_credential_without_an_api_is_not_metered(egress, biller):
    proxy = egress.serve(credentials={"ACME_KEY": ACME})

    assert ask(proxy, proxy.tokens["ACME_KEY"]).status == 200

    assert "usd" not in egress.audit(1)[0]
    assert spend(egress) == {"usd": 0, "rows": [], "budgets": []}
    assert not (egress.state / "ledger.db").exists()


@pytest.mark.memory
@pytest.mark.parametrize("budget", [[], ["--budget", "1"]], ids=["watched", "budgeted"])
def test_an_event_of_100_mb_is_read_in_constant_memory(egress, upstream, budget):
    def answer(call):
        call.read_body()
        call.begin()
        call.write(b'data: {"choices":[{"delta":{"content":"')
        for _ in range(100):
            call.write(b"ab\\n" * 250_000)
        call.write(b'"}}]}\n\ndata: {"usage":{"prompt_tokens":10,"completion_tokens":5}}\n\n')
        call.end()

    upstream.routes[CHAT] = answer
    proxy = egress.serve(**metered(), workers=1)
    token, family = mint(egress, "ada", *budget), family_of(egress.status()["pid"])
    before = sum(kib(pid, "VmHWM") for pid in family)

    assert len(ask(proxy, token, stream=True).body) > 100_000_000

    assert sum(kib(pid, "VmHWM") for pid in family) - before < 8 * 1024
    assert metered_fields(egress) == (MODEL, 10, 5, cost_of(5))
