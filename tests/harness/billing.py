"""A stand-in for a model that keeps its own bill, and ways to ask it and to read the ledger."""

import json
import threading
import time
from decimal import Decimal

from harness.client import Proxy, Response
from harness.egress import ACME, Egress
from harness.keys import bearer
from harness.model import send_json
from harness.upstream import API, Upstream
from provider import Call

MODEL, CHAT = "acme-large", "/v1/chat/completions"
JSON = {"Content-Type": "application/json"}

# At these prices a hundred tokens of output cost a cent, and input is next to nothing.
PRICES = {MODEL: {"input": 1, "output": 100}}
INPUT_TOKENS, TOKENS_OF_AN_EVENT = 10, 200


def cost_of(output_tokens: int) -> Decimal:
    return Decimal(INPUT_TOKENS + 100 * output_tokens) / 10**6


def metered(**settings) -> dict:
    """The sections of a config in which ACME_KEY pays for MODEL."""
    return {"credentials": {"ACME_KEY": ACME | {"api": "openai"} | settings}, "prices": PRICES}


def question(use: int = 1000, **more) -> bytes:
    """The stand-in writes `use` tokens in answer."""
    return json.dumps({"model": MODEL, "max_tokens": use, "user": str(use)} | more).encode()


def ask(proxy: Proxy, token: str, use: int = 1000, **more) -> Response:
    return proxy.request(
        "POST", f"https://{API}{CHAT}", bearer(token) | JSON, question(use, **more)
    )


def event(value: dict) -> bytes:
    return f"data: {json.dumps(value)}\n\n".encode()


def mint(egress: Egress, name: str, *flags: str, credential: str = "ACME_KEY") -> str:
    return json.loads(egress("token", "mint", name, "--json", *flags).stdout)[credential]


def spend(egress: Egress, *flags: str) -> dict:
    return json.loads(egress("spend", "--json", *flags).stdout, parse_float=Decimal)


class Biller:
    """Bills a whole response once it has read the request, and a stream as far as it gets."""

    def __init__(self, upstream: Upstream):
        self.bill = Decimal(0)
        self.questions: list[dict] = []
        self.delay = 0.0  # before a whole response, and before each event
        self._lock = threading.Lock()
        upstream.routes[CHAT] = self.answer

    def answer(self, call: Call) -> None:
        request = json.loads(call.read_body())
        use = int(request["user"])
        usage = {"model": MODEL, "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": use}}
        self.questions.append(request)
        if not request.get("stream"):
            self._work(cost_of(use))
            send_json(call, usage | {"choices": [{"message": {"content": "Hello"}}]})
            return

        self._work(cost_of(0))
        call.begin()
        for start in range(0, use, TOKENS_OF_AN_EVENT):
            tokens = min(TOKENS_OF_AN_EVENT, use - start)
            self._work(cost_of(tokens) - cost_of(0))
            call.write(event({"model": MODEL, "choices": [{"delta": {"content": "a" * tokens}}]}))
        if (request.get("stream_options") or {}).get("include_usage"):
            call.write(event(usage | {"choices": []}))
        call.write(b"data: [DONE]\n\n")
        call.end()

    def _work(self, cost: Decimal) -> None:
        with self._lock:
            self.bill += cost
        time.sleep(self.delay)
