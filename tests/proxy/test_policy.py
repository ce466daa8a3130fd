"""Only what the config allows gets out, and every refusal says why."""

import ssl

import pytest

from harness.egress import ACME
from harness.keys import ACME_KEY, basic, bearer
from harness.upstream import API, DENIED, DOCS, PLAIN
from provider import GREETING

READ_ONLY_WEB = {"host": "*", "methods": ["GET", "HEAD"]}


def test_a_denied_host_is_refused_inside_the_tunnel_with_the_command_that_allows_it(
    proxy, upstream
):
    response = proxy.tunnel(DENIED).get("/")

    assert response.refusal == (403, "host_not_allowed")
    assert f"hermes-egress allow {DENIED}" in response.error["message"]
    assert response.header("Content-Type").startswith("application/json")
    assert upstream.connections == 0


def test_a_denied_host_is_refused_without_a_tunnel_too(proxy, upstream, plain_upstream):
    for url in (f"http://{PLAIN}/", f"https://{DENIED}/"):
        host = url.split("/")[2]
        assert proxy.connect(host).get(url).refusal == (403, "host_not_allowed")
    assert upstream.connections == plain_upstream.connections == 0


def test_plain_http_reaches_an_allowed_host_without_the_proxys_own_fields(egress, plain_upstream):
    proxy = egress.serve(allow=[PLAIN])
    for_the_proxy = {"Proxy-Connection": "keep-alive", "Proxy-Authorization": basic("a", "b")}

    assert proxy.get(f"http://{PLAIN}/page?n=1", for_the_proxy).body == GREETING
    assert plain_upstream.last.start_line == "GET /page?n=1 HTTP/1.1"
    assert plain_upstream.last.fields == [("Host", PLAIN)]


def test_another_port_needs_an_entry_of_its_own(egress, upstream):
    proxy = egress.serve(allow=[f"{DOCS}:8443"])

    assert proxy.get(f"https://{DOCS}:8443/").status == 200
    assert proxy.get(f"https://{DOCS}/").refusal == (403, "host_not_allowed")
    assert proxy.get(f"https://{API}:8443/").refusal == (403, "host_not_allowed")
    assert [request.header("Host") for request in upstream.requests] == [f"{DOCS}:8443"]


def test_a_wildcard_covers_subdomains_at_any_depth_but_not_the_name_itself(egress):
    proxy = egress.serve(allow=["*.cdn.acme.test"])
    expected = {
        "eu.cdn.acme.test": 200,
        "a.b.cdn.acme.test": 200,
        "cdn.acme.test": 403,
        "evilcdn.acme.test": 403,
    }

    assert {host: proxy.get(f"https://{host}/").status for host in expected} == expected


def test_a_name_is_judged_in_its_canonical_form(proxy, token, upstream):
    for spelling in (API.upper(), API + "."):
        response = proxy.tunnel(spelling, server_name=API).get("/", bearer(token))
        assert response.status == 200, spelling
        assert upstream.last_key == ACME_KEY

    denied = proxy.tunnel(DENIED.upper() + ".", server_name=DENIED).get("/")
    assert denied.refusal == (403, "host_not_allowed")


def test_the_open_web_takes_any_method(egress, upstream):
    proxy = egress.serve(allow=["*"])

    assert proxy.request("POST", "https://acme.test/upload", body=b"data").status == 200
    assert upstream.last.body == b"data"


def test_the_read_only_web_can_be_read(egress, upstream):
    proxy = egress.serve(allow=[READ_ONLY_WEB])

    assert proxy.get("https://acme.test/package.tgz").body == GREETING
    assert proxy.request("HEAD", "https://acme.test/package.tgz").status == 200
    assert [request.method for request in upstream.requests] == ["GET", "HEAD"]


def test_the_read_only_web_cannot_be_written_to(egress, upstream):
    proxy = egress.serve(allow=[READ_ONLY_WEB])
    attempts = [
        ("POST", {}, b"data"),
        ("DELETE", {}, None),
        ("GET", {}, b"data"),
        ("GET", {"X-HTTP-Method-Override": "PUT"}, None),
    ]

    for method, headers, body in attempts:
        response = proxy.request(method, "https://acme.test/", headers, body)
        assert response.refusal == (403, "rule_not_matched"), (method, headers, body)
    assert upstream.connections == 0


def test_the_most_specific_entry_decides(egress):
    proxy = egress.serve(allow=["*", {"host": "*.acme.test", "methods": ["GET"]}, DOCS])
    expected = {"acme.test": 200, "cdn.acme.test": 403, DOCS: 200, API: 200}

    statuses = {
        host: proxy.request("POST", f"https://{host}/", body=b"").status for host in expected
    }

    assert statuses == expected


def test_a_path_rule_cannot_be_climbed_out_of(egress, upstream):
    proxy = egress.serve(allow=[{"host": DOCS, "paths": ["/v1/*"]}])
    climbs = ["/v1/../admin", "/v1/%2e%2e/admin", "/v1/.%2E/admin", "/v1/..%2fadmin", "/v1/a/../.."]

    for path in ["/admin", "/v1x", *climbs]:
        assert proxy.get(f"https://{DOCS}{path}").refusal == (403, "rule_not_matched"), path
    assert proxy.get(f"https://{DOCS}/v1/models/a..b").status == 200
    assert [request.target for request in upstream.requests] == ["/v1/models/a..b"]


def test_an_allow_entry_widens_a_credentials_rules_only_for_requests_without_its_token(
    egress, upstream
):
    credentials = {"ACME_KEY": ACME | {"methods": ["POST"], "paths": ["/v1/*"]}}
    proxy = egress.serve(credentials=credentials, allow=[{"host": API, "paths": ["/docs/*"]}])
    with_token = bearer(proxy.tokens["ACME_KEY"])

    assert proxy.request("POST", f"https://{API}/v1/chat", with_token, b"{}").status == 200
    assert proxy.get(f"https://{API}/docs/a").status == 200
    assert proxy.get(f"https://{API}/docs/a", with_token).refusal == (403, "rule_not_matched")
    assert proxy.get(f"https://{API}/v1/chat", with_token).refusal == (403, "rule_not_matched")
    assert proxy.get(f"https://{API}/admin").refusal == (403, "rule_not_matched")
    assert [request.target for request in upstream.requests] == ["/v1/chat", "/docs/a"]


def test_a_host_header_that_differs_from_the_tunnels_is_refused_on_any_request(proxy, upstream):
    connection = proxy.tunnel(DOCS)

    assert connection.get("/first").status == 200
    assert connection.get("/second", {"Host": API}).refusal == (421, "host_mismatch")
    assert [request.target for request in upstream.requests] == ["/first"]


def test_a_port_or_url_that_differs_from_the_tunnels_is_refused(proxy, upstream):
    assert proxy.tunnel(DOCS).get("/", {"Host": f"{DOCS}:8443"}).refusal == (421, "host_mismatch")
    assert proxy.tunnel(DOCS).get(f"https://{API}/").refusal == (421, "host_mismatch")
    assert upstream.connections == 0


@pytest.mark.parametrize("host", [API, DOCS])
def test_a_server_name_that_differs_from_the_tunnels_is_refused(proxy, upstream, host):
    proxy.tls.check_hostname = False  # a hostile client does not care whose certificate it gets

    try:
        outcome = proxy.tunnel(DOCS, server_name=API).get("/", {"Host": host}).refusal
    except ssl.SSLError:
        outcome = "no handshake"

    assert outcome in {(421, "host_mismatch"), "no handshake"}
    assert upstream.connections == 0


def test_an_absolute_url_is_never_sent_with_another_host(proxy, upstream):
    response = proxy.connect(DENIED).get(f"https://{DOCS}/")

    assert response.refusal == (421, "host_mismatch")
    assert upstream.connections == 0
