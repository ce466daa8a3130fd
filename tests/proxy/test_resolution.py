"""Names and addresses, in a network namespace where only the test's own servers exist."""

import json
from contextlib import closing

import pytest

from harness.keys import basic
from harness.network import IPV4, IPV6
from harness.upstream import API, DENIED, DOCS, Upstream
from harness.waiting import wait_for

EXEMPT = {"allow_cidrs": [f"{IPV4}/32", f"{IPV6}/128"]}


@pytest.fixture
def server(network, identity):
    """The provider, on port 443 of the address that the name server gives for it."""
    network.dns.records = {name: [IPV4] for name in (API, DOCS, DENIED)}
    with closing(Upstream(identity.server_context(), network.listen(IPV4, 443))) as upstream:
        yield upstream


def test_a_denied_name_is_never_resolved(egress, network, server):
    proxy = egress.serve(upstream=EXEMPT)

    assert proxy.get(f"https://{DENIED}/").refusal == (403, "host_not_allowed")
    assert proxy.get(f"http://{DENIED}/").refusal == (403, "host_not_allowed")
    egress("check", f"https://{DENIED}/", code=1)
    assert proxy.get(f"https://{DOCS}/").status == 200

    assert set(network.dns.questions) == {DOCS}


def test_an_answer_from_a_vpns_range_is_refused_with_the_setting_that_allows_it(egress, server):
    response = egress.serve().get(f"https://{API}/")

    assert response.refusal == (403, "address_not_allowed")
    assert IPV4 in response.error["message"]
    assert "upstream.allow_cidrs" in response.error["message"]
    assert server.connections == 0


def test_the_open_web_does_not_include_addresses_that_are_not_public(egress, server):
    proxy = egress.serve(allow=["*"])

    for host in (DENIED, IPV4):
        assert proxy.get(f"https://{host}/").refusal == (403, "address_not_allowed"), host
    assert server.connections == 0


def test_only_the_vetted_address_of_a_name_is_dialled(egress, network, server, identity):
    network.dns.records[API] = [IPV6, IPV4]
    with closing(Upstream(identity.server_context(), network.listen(IPV6, 443))) as unvetted:
        proxy = egress.serve(upstream={"allow_cidrs": ["198.18.0.0/15"]})

        assert proxy.get(f"https://{API}/").status == 200
        assert (server.connections, unvetted.connections) == (1, 0)


def test_a_pinned_name_is_neither_resolved_nor_vetted(egress, network, server):
    egress.pins[API] = IPV4

    assert egress.serve().get(f"https://{API}/").status == 200
    assert network.dns.questions == []


def test_a_name_that_does_not_exist_is_502(egress, network):
    response = egress.serve().get(f"https://{API}/")

    assert response.refusal == (502, "upstream_unreachable")
    assert API in response.error["message"]


def test_a_look_up_that_hangs_holds_up_no_other_name(egress, network, server):
    network.dns.ignored.add(API)
    proxy = egress.serve(upstream=EXEMPT)
    waiting = proxy.tunnel(API)
    waiting.send_request("GET", "/")
    wait_for("the look-up", lambda: API in network.dns.questions)

    assert proxy.get(f"https://{DOCS}/").status == 200
    assert [record["host"] for record in egress.audit(1)] == [DOCS]
    waiting.close()


def test_a_hanging_ipv6_address_does_not_hold_up_a_working_ipv4_one(egress, network, server):
    network.dns.records[API] = [IPV6, IPV4]
    with (
        network.listen(IPV6, 443, backlog=0) as hanging,
        network.new_socket(hanging.family) as first,
    ):
        first.connect((IPV6, 443))  # fills the queue, so that later attempts get no answer
        connection = egress.serve(upstream=EXEMPT).tunnel(API)
        connection.socket.settimeout(3)  # less than any time-out after which IPv4 would be next

        assert connection.get("/").status == 200
        assert network.unanswered_connections() > 0, "IPv6 was never tried"


def test_a_listener_off_loopback_wants_a_minted_token_as_proxy_password(egress, server):
    proxy = egress.serve(listen=f"{IPV4}:9090", upstream=EXEMPT)

    guesses = [basic("me", "a guess"), basic("me", proxy.tokens["ACME_KEY"])]
    for headers in ({}, *({"Proxy-Authorization": guess} for guess in guesses)):
        response = proxy.connect(f"{API}:443").request("CONNECT", f"{API}:443", headers)
        assert response.refusal == (407, "proxy_auth_required")
        assert response.header("Proxy-Authenticate").startswith("Basic")
    assert proxy.connect(API).get(f"https://{API}/").refusal == (407, "proxy_auth_required")
    assert server.connections == 0

    minted = json.loads(egress("token", "mint", "team", "--format", "json").stdout)
    password = {"Proxy-Authorization": basic("me", minted["ACME_KEY"])}
    assert proxy.tunnel(API, headers=password).get("/").status == 200


def test_the_shared_listener_is_on_loopback_port_9090_by_default(egress, network):
    egress("setup", "--yes")
    egress("start")

    assert egress.status()["listen"] == ["127.0.0.1:9090"]
