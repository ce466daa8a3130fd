"""A token becomes its key in the declared places, on its own hosts, and nowhere else."""

import json

import pytest

from harness.egress import ACME
from harness.keys import ACME_KEY, FOREIGN_KEY, OPENROUTER_KEY, OTHER_KEY, basic, bearer, make_key
from harness.upstream import API, DOCS, PLAIN
from provider import GREETING


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("Authorization", "Bearer {}"),
        ("authorization", "token {}"),
        ("Authorization", "{}"),
        ("X-ACME-KEY", "{}"),
    ],
)
def test_a_token_in_a_declared_header_is_swapped(proxy, token, upstream, name, pattern):
    response = proxy.get(f"https://{API}/v1/me", {name: pattern.format(token)})

    assert (response.status, response.body) == (200, GREETING)
    assert upstream.last.fields == [("Host", API), (name, pattern.format(ACME_KEY))]


def test_a_token_is_swapped_in_either_half_of_basic(proxy, token, upstream):
    proxy.get(f"https://{API}/", {"Authorization": basic("git", token)})
    proxy.get(f"https://{API}/", {"Authorization": basic(token, "")})

    received = [request.header("Authorization") for request in upstream.requests]
    assert received == [basic("git", ACME_KEY), basic(ACME_KEY, "")]


def test_a_token_in_the_query_is_swapped_and_the_rest_is_untouched(proxy, token, upstream):
    proxy.get(f"https://{API}/find?q=a%20b+c&key={token}&&last")

    assert upstream.last.target == f"/find?q=a%20b+c&key={ACME_KEY}&&last"


def test_a_key_is_percent_encoded_in_the_query(egress, upstream):
    proxy = egress.serve({"ACME_KEY": ACME_KEY + "+/=&"}, credentials={"ACME_KEY": ACME})

    proxy.get(f"https://{API}/?key={proxy.tokens['ACME_KEY']}")

    assert upstream.last.target == f"/?key={ACME_KEY}%2B%2F%3D%26"


def test_a_token_anywhere_else_is_inert_text(proxy, token, upstream):
    prompt = json.dumps({"prompt": f"env printed ACME_KEY={token}", "key": token}).encode()
    target = f"/{token}?note={token}"

    response = proxy.request("POST", f"https://{API}{target}", {"X-Note": token}, prompt)

    assert response.status == 200
    assert upstream.last.target == target
    assert upstream.last.header("X-Note") == token
    assert upstream.last.body == prompt


def test_a_request_without_a_credential_passes_without_one(proxy, upstream):
    assert proxy.get(f"https://{API}/public").status == 200
    assert upstream.last.fields == [("Host", API)]


def test_each_request_of_a_tunnel_is_judged_by_its_own_token(proxy, token, upstream):
    connection = proxy.tunnel(API)

    assert connection.get("/", bearer(token)).status == 200
    assert connection.get("/").status == 200
    assert connection.get("/", bearer(FOREIGN_KEY)).refusal == (403, "foreign_credential")
    received = [request.header("Authorization") for request in upstream.requests]
    assert received == [f"Bearer {ACME_KEY}", None]


def test_an_https_url_without_connect_gets_the_same_swap_over_tls(proxy, token, upstream):
    response = proxy.connect(API).get(f"https://{API}/v1/me?a=1", bearer(token))

    assert response.status == 200
    assert upstream.last.target == "/v1/me?a=1"
    assert upstream.last_key == ACME_KEY


def test_two_credentials_on_one_host_each_get_their_own_key(egress, upstream):
    keys = {"ACME_KEY": ACME_KEY, "OTHER_KEY": OTHER_KEY}
    proxy = egress.serve(keys, credentials={"ACME_KEY": ACME, "OTHER_KEY": {"hosts": [API]}})

    for name, key in keys.items():
        proxy.get(f"https://{API}/", bearer(proxy.tokens[name]))
        assert upstream.last_key == key


def test_a_token_that_was_never_minted_gets_401(proxy, token, upstream):
    altered = token[:-1] + ("0" if token[-1] != "0" else "1")

    assert proxy.get(f"https://{API}/", bearer(altered)).refusal == (401, "token_invalid")
    assert upstream.requests == []


@pytest.mark.parametrize("host", [API, DOCS])
def test_a_token_is_refused_on_a_host_that_is_not_its_own(proxy, upstream, host):
    response = proxy.get(f"https://{host}/", bearer(proxy.tokens["OPENROUTER_API_KEY"]))

    assert response.refusal == (403, "token_wrong_host")
    assert upstream.requests == []


def test_somebody_elses_key_is_refused_in_every_place(proxy, token, upstream):
    attempts = [
        ("/", bearer(FOREIGN_KEY)),
        ("/", {"Authorization": basic("them", FOREIGN_KEY)}),
        ("/", {"X-Acme-Key": FOREIGN_KEY}),
        ("/", {"X-Acme-Key": token} | bearer(FOREIGN_KEY)),
        (f"/?key={FOREIGN_KEY}", {}),
        (f"/?%6Bey={FOREIGN_KEY}", bearer(token)),
    ]
    for target, headers in attempts:
        response = proxy.get(f"https://{API}{target}", headers)
        assert response.refusal == (403, "foreign_credential"), (target, headers)
    assert upstream.requests == []


def test_a_repeated_place_is_refused(proxy, token, upstream):
    attempts = [
        (f"/?key={FOREIGN_KEY}&key={token}", []),
        (f"/?key={token}&key={token}", []),
        ("/", [("X-Acme-Key", token), ("x-acme-key", token)]),
    ]
    for target, headers in attempts:
        refusal = proxy.get(f"https://{API}{target}", headers).refusal
        assert refusal in {(400, "bad_request"), (403, "foreign_credential")}, (target, headers)
    assert upstream.requests == []


def test_a_token_with_more_text_beside_it_is_not_swapped(proxy, token, upstream):
    for value in (f"Bearer {token} {FOREIGN_KEY}", f"Bearer {FOREIGN_KEY},{token}"):
        refusal = proxy.get(f"https://{API}/", {"Authorization": value}).refusal
        assert refusal in {(401, "token_invalid"), (403, "foreign_credential")}, value
    assert upstream.requests == []


def test_places_that_the_catalogue_knows_are_guarded_though_not_declared(egress, upstream):
    credentials = {"ANTHROPIC_API_KEY": {"in": {"headers": ["Authorization"]}}}
    proxy = egress.serve({"ANTHROPIC_API_KEY": make_key("a")}, credentials=credentials)

    response = proxy.get("https://api.anthropic.com/", {"x-api-key": FOREIGN_KEY})

    assert response.refusal == (403, "foreign_credential")
    assert upstream.requests == []


def test_an_authorization_that_the_server_issued_passes_once_the_config_says_so(
    egress, proxy, upstream
):
    issued = {"Authorization": "RemoteAuth issued-for-git-lfs"}
    assert "foreign_keys: allow" in proxy.get(f"https://{API}/lfs", issued).error["message"]

    egress.configure(credentials={"ACME_KEY": ACME | {"foreign_keys": "allow"}})
    egress("reload")

    assert proxy.get(f"https://{API}/lfs", issued).status == 200
    assert upstream.last.header("Authorization") == issued["Authorization"]


def test_a_host_without_a_credential_takes_the_clients_own_authorization(proxy, upstream):
    assert proxy.get(f"https://{DOCS}/", bearer("own-session")).status == 200
    assert upstream.last.header("Authorization") == "Bearer own-session"


def test_a_key_does_not_travel_in_plain_text(egress, plain_upstream):
    proxy = egress.serve(credentials={"ACME_KEY": {"hosts": [PLAIN]}})

    response = proxy.get(f"http://{PLAIN}/", bearer(proxy.tokens["ACME_KEY"]))

    assert response.refusal == (403, "plaintext_credential")
    assert plain_upstream.connections == 0


def test_a_key_travels_in_plain_text_when_the_config_says_so(egress, plain_upstream):
    proxy = egress.serve(credentials={"ACME_KEY": {"hosts": [PLAIN], "plaintext": True}})

    assert proxy.get(f"http://{PLAIN}/", bearer(proxy.tokens["ACME_KEY"])).status == 200
    assert plain_upstream.last_key == ACME_KEY


def test_a_redirect_is_the_clients_to_follow(proxy, upstream):
    elsewhere = f"https://{DOCS}/elsewhere"
    upstream.routes["/"] = lambda call: call.reply(b"", 302, [("Location", elsewhere)])

    response = proxy.get("https://openrouter.ai/", bearer(proxy.tokens["OPENROUTER_API_KEY"]))

    assert (response.status, response.header("Location")) == (302, elsewhere)
    assert [r.header("Authorization") for r in upstream.requests] == [f"Bearer {OPENROUTER_KEY}"]


def test_a_token_beside_a_semicolon_is_refused_as_it_may_be_part_of_another_value(
    proxy, token, upstream
):
    for query in (f"name=x;key={token}", f"key={token};name=x"):
        assert proxy.get(f"https://{API}/?{query}").refusal == (400, "bad_request")
    assert upstream.requests == []
