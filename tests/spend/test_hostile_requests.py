"""Under a budget, the meter reads from a request what a provider would, or refuses it."""

import gzip
import json

import pytest

from harness.billing import CHAT, JSON, MODEL, ask, metered, mint, question, spend
from harness.egress import ACME
from harness.keys import ACME_KEY, bearer, make_key
from harness.upstream import API, DOCS

CANNOT = (400, "cannot_meter")
START = b'{"model":"acme-large",'

BODIES = {
    "a repeated model": START + b'"model":"acme-huge"}',
    "a repeated and escaped model": START + b'"\\u006dodel":"acme-huge"}',
    "a model in other case": START + b'"Model":"acme-huge"}',
    "a key that folds to ASCII": START + '"max_to\u212aens":9}'.encode(),
    "a model with a NUL": b'{"model":"acme-large\\u0000x"}',
    "no model": b'{"max_tokens":1}',
    "a model without a price": b'{"model":"acme-huge"}',
    "a fallback without a price": START + b'"models":["acme-huge"]}',
    "a repeated cap": START + b'"max_tokens":1,"max_tokens":99999}',
    "a cap as text": START + b'"max_tokens":"99999"}',
    "a cap with an exponent": START + b'"max_tokens":1e5}',
    "a negative cap": START + b'"max_tokens":-1}',
    "stream as text": START + b'"stream":"true"}',
    "repeated options": START + b'"stream_options":{"include_usage":true},"stream_options":{}}',
    "a second document": START + b'"n":1}{"model":"acme-huge"}',
    "a comment": START + b'/**/"n":1}',
    "a list": b'[{"model":"acme-large"}]',
    "UTF-16": '{"model":"acme-large"}'.encode("utf-16"),
    "deep nesting": START + b'"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}",
    "a tool that makes images": START + b'"tools":[{"type":"image_generation"}]}',
    "nothing": b"",
}
HEADS = {
    "a form": ("POST", CHAT, {"Content-Type": "application/x-www-form-urlencoded"}),
    "another charset": ("POST", CHAT, {"Content-Type": "application/json; charset=utf-7"}),
    "an unknown coding": ("POST", CHAT, {"Content-Encoding": "br"}),
    "a false coding": ("POST", CHAT, {"Content-Encoding": "gzip"}),
    "a model in the query": ("POST", CHAT + "?model=acme-huge", {}),
    "an encoded path": ("POST", "/v1/chat/%63ompletions", {}),
    "a trailing slash": ("POST", CHAT + "/", {}),
    "upper case": ("POST", "/v1/Chat/Completions", {}),
    "another method": ("PUT", CHAT, {}),
    "GET with a body": ("GET", CHAT, {}),
    "an overridden method": ("POST", CHAT, {"X-HTTP-Method-Override": "PUT"}),
    "batches": ("POST", "/v1/batches", {}),
    "images": ("POST", "/v1/images/generations", {}),
}


@pytest.fixture
def send(egress):
    proxy = egress.serve(**metered(budget="100/day"))
    return lambda method, path, fields, body: proxy.request(
        method, f"https://{API}{path}", bearer(proxy.tokens["ACME_KEY"]) | JSON | fields, body
    )


def test_a_body_that_could_be_read_in_two_ways_is_refused(send, upstream):
    for name, body in BODIES.items():
        assert send("POST", CHAT, {}, body).refusal == CANNOT, name

    assert upstream.requests == []


def test_a_head_that_could_hide_a_cost_is_refused(send, upstream):
    for name, head in HEADS.items():
        assert send(*head, question()).refusal == CANNOT, name

    assert upstream.requests == []


def test_a_compressed_body_may_have_no_second_part_and_no_great_size(send, upstream):
    bomb = gzip.compress(START + b'"a":"' + b"a" * 80_000_000 + b'"}')
    for body in (
        bomb,
        gzip.compress(question()) + gzip.compress(b"{}"),
        gzip.compress(question())[:-4],
    ):
        assert send("POST", CHAT, {"Content-Encoding": "gzip"}, body).refusal == CANNOT

    assert upstream.requests == []


def test_work_in_the_background_is_refused(send):
    assert send("POST", "/v1/responses", {}, question(background=True)).refusal == CANNOT


@pytest.mark.parametrize(
    ("path", "request_", "least_tokens"),
    [
        (CHAT, {"max_tokens": 1000, "n": 50}, 50_000),
        (CHAT, {"max_tokens": 1, "max_completion_tokens": 70_000}, 70_000),
        (CHAT, {}, 1_000_000),
        ("/v1/responses", {"max_output_tokens": 1, "previous_response_id": "resp_1"}, 10_000),
        ("/v1/messages", {"max_tokens": 1, "messages": [{"source": {"file_id": "f"}}]}, 10_000),
    ],
)
def test_the_worst_case_is_reserved(egress, upstream, path, request_, least_tokens):
    """The last two may read a whole context, which costs as much as 10,000 tokens of output."""
    proxy = egress.serve(**metered(budget="1/day"), workers=1)
    upstream.hold(path)
    body = json.dumps({"model": MODEL} | request_).encode()
    proxy.tunnel(API).send_request("POST", path, bearer(proxy.tokens["ACME_KEY"]) | JSON, body)
    upstream.take()

    egress.kill_worker(egress.status()["workers"][0])

    assert spend(egress)["usd"] >= least_tokens // 10_000


def test_what_is_free_passes_a_spent_budget(egress):
    proxy = egress.serve(**metered(budget="0/day"))
    fields = bearer(proxy.tokens["ACME_KEY"]) | JSON

    assert proxy.get(f"https://{API}/v1/models?limit=5", fields).status == 200
    counted = proxy.request("POST", f"https://{API}/v1/messages/count_tokens", fields, question())
    assert counted.status == 200
    assert proxy.request("POST", f"https://{DOCS}{CHAT}", JSON, question()).status == 200


def test_each_refusal_names_the_setting_that_admits_it(egress, biller):
    proxy = egress.serve(credentials={"ACME_KEY": ACME})
    ada = mint(egress, "ada", "--budget", "5")
    images = "POST", f"https://{API}/v1/images/generations", bearer(ada), b"{}"
    assert "`api: openai`" in ask(proxy, ada).error["message"]

    egress.configure(credentials=metered()["credentials"])
    egress("reload")
    assert "`prices: {" in ask(proxy, ada).error["message"]
    assert "`unmetered`" in proxy.request(*images).error["message"]

    egress.configure(**metered(unmetered=["/v1/images/*"]))
    egress("reload")
    assert (ask(proxy, ada).status, proxy.request(*images).status) == (200, 200)


def test_a_paid_service_that_is_no_model_is_refused_and_a_free_one_is_not(egress):
    keys = {"EXA_API_KEY": make_key("exa"), "GITHUB_TOKEN": make_key("github", "ghp_")}
    proxy = egress.serve(keys, credentials=dict.fromkeys(keys))
    tokens = json.loads(egress("token", "mint", "ada", "--budget", "5", "--json").stdout)

    search = "https://api.exa.ai/search", {"x-api-key": tokens["EXA_API_KEY"]}
    assert proxy.request("POST", *search, b"{}").refusal == CANNOT
    assert proxy.get("https://api.github.com/user", bearer(tokens["GITHUB_TOKEN"])).status == 200


def test_a_token_in_the_body_is_under_its_budget_too(egress, biller):
    proxy = egress.serve(**metered(**{"in": {"body": ["key"]}}))
    ada, bob = mint(egress, "ada", "--budget", "0.05"), mint(egress, "bob")

    def post(token, path=CHAT):
        return proxy.request("POST", f"https://{API}{path}", JSON, question(key=token))

    assert post(ada, "/v1/batches").refusal == CANNOT
    assert (post(ada).status, post(bob).status) == (200, 200)
    assert post(ada).refusal == (400, "budget_exceeded")
    assert spend(egress)["usd"] == biller.bill


def test_one_credentials_exemption_does_not_cover_another(egress, upstream):
    credentials = {
        "ACME_KEY": ACME | {"api": "openai", "unmetered": [CHAT]},
        "OTHER_KEY": ACME | {"api": "openai", "budget": "0/day", "in": {"headers": ["x-key"]}},
    }
    proxy = egress.serve(
        {"ACME_KEY": ACME_KEY, "OTHER_KEY": make_key("other")}, credentials=credentials
    )
    fields = bearer(proxy.tokens["ACME_KEY"]) | JSON | {"x-key": proxy.tokens["OTHER_KEY"]}

    assert proxy.request("POST", f"https://{API}{CHAT}", fields, question()).refusal == CANNOT
    assert upstream.requests == []
