"""A route that answers a key with a new real credential is closed, unless the user opens it."""

import pytest

from harness.keys import bearer, make_key

GITHUB = "https://api.github.com"
COPILOT = "/copilot_internal/v2/token"
KEYS = {
    "GITHUB_TOKEN": make_key("github", "ghp_"),
    "OPENAI_API_KEY": make_key("openai", "sk-proj-"),
    "OPENROUTER_API_KEY": make_key("openrouter", "sk-or-v1-"),
}
REFUSED = (403, "rule_not_matched")


@pytest.fixture
def proxy(egress):
    return egress.serve(KEYS, credentials=dict.fromkeys(KEYS))


def test_copilots_route_is_closed_however_it_is_spelled(egress, proxy, upstream):
    token = {"Authorization": f"token {proxy.tokens['GITHUB_TOKEN']}"}
    spellings = [
        *(COPILOT + end for end in ("", "/", "?a=b", ".json", ";a")),
        "/Copilot_Internal/v3/TOKEN",
        "//copilot_internal//v2/token",
        "/copilot%5finternal/v2/%74oken",
        "/user/../copilot_internal/v2/token",
    ]

    for path in spellings:
        assert proxy.get(GITHUB + path, token).refusal == REFUSED, path

    assert upstream.requests == []
    assert "new_keys: allow" in proxy.get(GITHUB + COPILOT, token).error["message"]
    assert "new_keys: allow" in egress("check", GITHUB + COPILOT, code=None).stdout
    assert proxy.get(f"{GITHUB}/copilot_internal/user", token).status == 200


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("GITHUB_TOKEN", f"{GITHUB}/repos/acme/widget/actions/runners/registration-token"),
        ("OPENAI_API_KEY", "https://api.openai.com/v1/realtime/client_secrets"),
        ("OPENROUTER_API_KEY", "https://openrouter.ai/api/v1/keys"),
    ],
)
def test_a_route_that_creates_keys_is_closed_to_writes_alone(proxy, upstream, name, url):
    token = bearer(proxy.tokens[name])

    assert proxy.request("POST", url, token, b"{}").refusal == REFUSED
    assert proxy.get(url, token | {"X-HTTP-Method-Override": "POST"}).refusal == REFUSED
    assert upstream.requests == []
    assert proxy.get(url, token).status == 200


def test_new_keys_opens_the_routes_of_one_credential(egress, upstream):
    credentials = dict.fromkeys(KEYS) | {"GITHUB_TOKEN": {"new_keys": "allow"}}
    proxy = egress.serve(KEYS, credentials=credentials)

    assert proxy.get(GITHUB + COPILOT, bearer(proxy.tokens["GITHUB_TOKEN"])).status == 200
    assert upstream.last_key == KEYS["GITHUB_TOKEN"]
    others = bearer(proxy.tokens["OPENROUTER_API_KEY"])
    assert proxy.request("POST", "https://openrouter.ai/api/v1/keys", others).refusal == REFUSED
