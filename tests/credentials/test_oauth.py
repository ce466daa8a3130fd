"""OAuth 2 client credentials: the secret is traded outside, and the client holds only a token."""

import json
from contextlib import closing
from urllib.parse import quote

import pytest

from harness.keys import FOREIGN_KEY, MARK, basic, bearer, make_key
from harness.minting import AUTH, FORM, TOKEN_URL, TokenEndpoint, access_token, form_of
from harness.peers import Tinyproxy
from harness.upstream import API, DOCS, PLAIN
from harness.waiting import wait_for

NAME = "ACME_SECRET"
SECRET = make_key("client") + "+/:"
KEYS = {NAME: SECRET}
CLIENT = {"token_url": TOKEN_URL, "client_id": "acme app"}
GRANT = b"grant_type=client_credentials"
URL = f"https://{API}/"


@pytest.fixture
def endpoint(upstream):
    return TokenEndpoint(upstream)


def credentials(oauth=None, **settings) -> dict:
    return {NAME: {"hosts": [API], "oauth": CLIENT | (oauth or {})} | settings}


def ask(proxy, secret: str, url: str = TOKEN_URL):
    return proxy.request("POST", url, FORM | {"Authorization": basic("app", secret)}, GRANT)


def key_sent(proxy, upstream) -> str:
    assert proxy.get(URL, bearer(proxy.tokens[NAME])).status == 200
    calls = [seen for seen in upstream.requests if seen.path == "/"]
    return calls[-1].header("Authorization").removeprefix("Bearer ")


def failed_start(egress, keys=KEYS, sections=None, **settings) -> str:
    egress.write_keys(**keys)
    egress.configure(credentials=credentials(**settings), **(sections or {}))
    said = egress("start", code=1).stderr
    assert NAME in said
    return said


def test_the_client_gets_its_token_back_and_the_api_the_access_token(egress, upstream, endpoint):
    wishes = {"scope": ["read", "write:all"], "audience": URL}
    proxy = egress.serve(KEYS, credentials=credentials(wishes))
    token = proxy.tokens[NAME]
    answers = [
        ask(proxy, token),
        proxy.request("POST", TOKEN_URL, FORM, GRANT + f"&client_secret={token}".encode()),
        proxy.request("POST", TOKEN_URL, {}, json.dumps({"client_secret": token}).encode()),
    ]
    for answer in answers:
        granted = json.loads(answer.body)
        assert (granted["access_token"], granted["token_type"]) == (token, "Bearer")
        assert 0 < granted["expires_in"] <= 3600
    egress("reload")
    egress("allow", "cdn.acme.test")
    assert key_sent(proxy, upstream) == access_token(1)

    (minting,) = endpoint.requests
    assert minting.header("Authorization") == basic("acme%20app", quote(SECRET, safe=""))
    expected = {"grant_type": "client_credentials", "scope": "read write:all", "audience": URL}
    assert form_of(minting) == expected


def test_the_secret_can_go_in_the_body_and_a_new_one_is_traded_at_once(egress, upstream, endpoint):
    proxy = egress.serve(KEYS, credentials=credentials({"secret_in": "body"}))
    assert endpoint.requests[0].header("Authorization") is None
    assert form_of(endpoint.requests[0])["client_id"] == "acme app"

    egress.write_keys(**{NAME: (new := make_key("new"))})
    wait_for("a new access token", lambda: key_sent(proxy, upstream) == access_token(2))
    assert [form_of(seen)["client_secret"] for seen in endpoint.requests] == [SECRET, new]

    secrets = " ".join([SECRET, new, access_token(1), access_token(2)]).encode()
    upstream.routes["/clients"] = lambda call: call.reply(secrets)
    shown = proxy.get(URL + "clients", bearer(proxy.tokens[NAME])).body
    assert len(shown) == len(secrets)
    assert MARK.encode() not in shown

    egress.configure(credentials=credentials({"secret_in": "basic"}))
    egress("reload")
    assert endpoint.requests[-1].header("Authorization") == basic("acme%20app", new)


def test_the_endpoint_answers_its_own_valid_tokens_and_opens_nothing(egress, upstream, endpoint):
    other = {"hosts": [DOCS], "oauth": CLIENT | {"token_url": TOKEN_URL + "/other"}}
    keys = KEYS | {"OTHER_SECRET": make_key("other")}
    proxy = egress.serve(keys, credentials=credentials() | {"OTHER_SECRET": other})
    minted = json.loads(egress("token", "mint", "ci", "--ttl", "5m", "--json").stdout)[NAME]
    assert 0 < json.loads(ask(proxy, minted).body)["expires_in"] <= 300
    egress("token", "revoke", "ci")

    assert ask(proxy, minted).refusal == (401, "token_invalid")
    assert ask(proxy, proxy.tokens["OTHER_SECRET"]).refusal == (403, "token_wrong_host")
    assert ask(proxy, FOREIGN_KEY).refusal == (403, "host_not_allowed")
    assert ask(proxy, proxy.tokens[NAME], f"https://{AUTH}/x").refusal == (403, "host_not_allowed")
    assert "answered by the proxy" in egress("check", "POST", TOKEN_URL).stdout
    assert len(upstream.requests) == 2


def test_it_is_renewed_early_and_outlasts_a_failing_endpoint(egress, upstream, endpoint, clock):
    endpoint.lifetime = "3600"  # as Microsoft writes it
    egress.environment |= clock.environment
    proxy = egress.serve(KEYS, credentials=credentials())

    endpoint.failure = (503, '{"error": "temporarily_unavailable"}')
    clock.shift(51 * 60)
    problem = wait_for("the trouble to show", lambda: egress.credentials()[NAME]["problem"])
    assert "503" in problem
    assert "temporarily_unavailable" in problem
    assert key_sent(proxy, upstream) == access_token(1)

    endpoint.failure = None
    clock.shift(52 * 60)
    wait_for("a new access token", lambda: key_sent(proxy, upstream) == access_token(2))
    assert egress.credentials()[NAME]["problem"] is None
    assert len(endpoint.requests) == 3


def test_a_bad_answer_stops_the_start_and_its_words_hold_no_secret(egress, endpoint):
    short = "p@ss/w0rd"
    login = basic("acme%20app", quote(short, safe=""))
    cases = [
        (401, {"error": "invalid_client", "error_description": f"not {short}"}, "invalid_client"),
        (400, {"error_description": f"cannot read {login}"}, "cannot read Basic"),
        (200, {"token": SECRET}, "no access token"),
        (200, {"access_token": "one\r\nX-Two: 2"}, "line break"),
        (302, "<html>", "302"),
    ]
    for status, body, reason in cases:
        endpoint.failure = (status, json.dumps(body))
        said = failed_start(egress, {NAME: short})
        assert reason in said
        assert AUTH in said
        assert short not in said
        assert login[-10:] not in said


def test_an_endpoint_that_is_silent_or_not_trusted_stops_the_start(egress, upstream):
    held = {"token_url": f"https://{AUTH}/held"}
    assert "in time" in failed_start(egress, oauth=held, source={"env": NAME, "timeout": "200ms"})

    upstream.requests.clear()
    egress.pins["stranger.test"] = upstream.address
    assert "certificate" in failed_start(egress, oauth={"token_url": "https://stranger.test/token"})
    assert upstream.requests == []


def test_the_secret_is_traded_through_the_parent_proxy(egress, upstream, endpoint, tmp_path):
    password = make_key("parent")
    with closing(Tinyproxy(tmp_path, "corp", password)) as parent:
        route = {"proxy": parent.url, "proxy_auth": {"env": "LOGIN"}}
        sections = {"upstream": route}
        assert "parent proxy" in failed_start(egress, KEYS | {"LOGIN": "corp:wrong"}, sections)
        assert endpoint.requests == []

        egress.serve(KEYS | {"LOGIN": f"corp:{password}"}, credentials=credentials(), **sections)
        assert parent.requests[-1] == f"CONNECT {upstream.address}"
    assert endpoint.requests[0].header("Proxy-Authorization") is None


def test_a_renewal_that_hangs_delays_neither_traffic_nor_stop(egress, upstream, endpoint):
    endpoint.lifetime = 1
    proxy = egress.serve(KEYS, credentials=credentials())
    upstream.hold("/token")
    upstream.take()

    assert key_sent(proxy, upstream) == access_token(len(endpoint.requests))
    egress("stop")


def test_an_optional_client_gets_a_token_once_its_endpoint_is_back(egress, upstream, endpoint):
    endpoint.failure = (500, "")
    assert egress.serve(KEYS, credentials=credentials(optional=True)).tokens[NAME] is None

    endpoint.failure = None
    egress("reload")
    assert key_sent(egress.proxy(), upstream) == access_token(1)


def test_wrong_settings_are_named_with_their_line(egress):
    client = f"token_url: {TOKEN_URL}, client_id: app"
    cases = [
        (NAME, "oauth:", "token_url"),  # or the secret itself would go to the API
        (NAME, f"oauth: {{token_url: {TOKEN_URL}}}", "client_id"),
        (NAME, f"oauth: {{token_url: http://{PLAIN}/token, client_id: app}}", "unencrypted"),
        (NAME, f"oauth: {{token_url: {AUTH}, client_id: app}}", "write a URL"),
        (NAME, f"oauth: {{{client}, secret_in: header}}", "basic or body"),
        (NAME, f"oauth: {{{client}, scopes: read}}", "scope"),
        (NAME, "source: {file: key, profile: agent}", "only AWS_ACCESS_KEY_ID"),
        ("AWS_ACCESS_KEY_ID", "source: {env: OTHER, profile: agent}", "section of a file"),
        ("AWS_ACCESS_KEY_ID", "in: {query: key}", "signs requests"),
        ("GOOGLE_APPLICATION_CREDENTIALS", f"oauth: {{{client}}}", "only `scope`"),
    ]
    for name, setting, advice in cases:
        egress.write_config(f"credentials:\n  {name}:\n    hosts: [{API}]\n    {setting}\n")
        said = egress("check", URL, code=2).stderr
        assert "egress.yaml:4" in said
        assert advice in said
