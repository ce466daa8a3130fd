"""Upstream connections are verified and reused, and their failures are reported."""

import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from cryptography import x509

from authority import Authority
from harness.keys import bearer
from harness.upstream import API, DOCS, PLAIN, Upstream
from harness.waiting import wait_for


def test_clients_that_come_one_after_another_share_an_upstream_connection(proxy, upstream):
    statuses = [proxy.get(f"https://{API}/").status for _ in range(3)]

    assert statuses == [200] * 3
    assert upstream.connections == 1


def test_two_names_at_one_address_never_share_a_connection(proxy, upstream):
    proxy.get(f"https://{API}/")
    proxy.get(f"https://{DOCS}/")

    assert [request.connection for request in upstream.requests] == [1, 2]


def test_many_clients_at_once_each_get_their_own_answer(proxy, upstream):
    upstream.routes["/"] = lambda call: call.reply(call.request.target.encode())

    def converse(client: int) -> bool:
        connection = proxy.tunnel(API)
        targets = [f"/{client}/{turn}" for turn in range(10)]
        return [connection.get(target).body.decode() for target in targets] == targets

    with ThreadPoolExecutor(20) as threads:
        assert list(threads.map(converse, range(20))) == [True] * 20


def test_a_pooled_connection_that_the_upstream_closed_is_replaced(proxy, upstream):
    connection = proxy.tunnel(API)
    connection.send_request("GET", "/held")
    call = upstream.take()
    call.reply()
    connection.response()

    call.drop()

    assert connection.request("POST", "/", body=b"once").status == 200
    assert (upstream.last.connection, upstream.last.body) == (2, b"once")


def call_and_close(proxy, upstream, host: str) -> bool:
    """Leaves no connection to that host. Returns whether its TLS session was a resumed one."""
    connection = proxy.tunnel(host)
    connection.send_request("GET", "/held")
    call = upstream.take()
    is_resumed = call.stream.socket.session_reused
    call.send_head(200, [("Connection", "close"), ("Content-Length", "0")])
    assert connection.response().status == 200
    call.drop()
    return is_resumed


def test_a_session_is_resumed_only_for_its_host_its_rules_and_an_hour(egress, clock, upstream):
    egress.environment |= clock.environment
    proxy = egress.serve()

    resumed = [call_and_close(proxy, upstream, host) for host in (API, API, DOCS, API)]
    assert resumed == [False, True, False, True]

    egress("allow", "more.acme.test")
    assert [call_and_close(proxy, upstream, API) for _ in range(2)] == [False, True]
    clock.shift(3601)
    assert not call_and_close(proxy, upstream, API)


def test_a_host_that_was_used_before_is_dialled_during_the_clients_handshake(
    egress, proxy, upstream
):
    call_and_close(proxy, upstream, API)

    unused, used = proxy.tunnel(DOCS), proxy.tunnel(API)

    wait_for("the connection", lambda: upstream.connections == 2)
    assert [entry["host"] for entry in egress.connections(2)] == [API, API]
    assert (used.get("/").status, upstream.last.connection) == (200, 2)
    assert (unused.get("/").status, upstream.last.connection) == (200, 3)


def test_an_early_dial_that_is_not_used_is_recorded_and_may_go_stale(egress, proxy, upstream):
    call_and_close(proxy, upstream, API)
    connection = proxy.tunnel(API)

    record = egress.audit(2)[1]
    connection.send_request("GET", "/held")
    upstream.take().drop()
    upstream.take().reply(b"second try")

    assert (record["method"], record["host"], record.get("note")) == ("CONNECT", API, None)
    assert connection.response().body == b"second try"


def test_a_certificate_that_is_about_to_expire_is_verified_each_time(
    egress, clock, upstream, identity
):
    egress.environment |= clock.environment
    expiry = x509.load_pem_x509_certificate(identity.certificate.read_bytes()).not_valid_after_utc
    clock.shift(int(expiry.timestamp() - time.time()) - 600, wall_only=True)
    proxy = egress.serve()
    proxy.tls.check_hostname, proxy.tls.verify_mode = False, ssl.CERT_NONE  # our leaf is of then

    assert [call_and_close(proxy, upstream, API) for _ in range(2)] == [False, False]


def test_a_connection_stays_warm_for_most_of_a_minute(egress, clock, upstream):
    egress.environment |= clock.environment
    proxy = egress.serve()
    proxy.get(f"https://{API}/")

    clock.shift(52)

    assert proxy.get(f"https://{API}/").status == 200
    assert upstream.connections == 1


def test_a_get_is_sent_again_when_a_pooled_connection_dies_under_it(proxy, upstream):
    connection = proxy.tunnel(API)
    connection.get("/")
    connection.send_request("GET", "/held")

    upstream.take().drop()
    upstream.take().reply(b"second try")

    assert connection.response().body == b"second try"


@pytest.mark.parametrize("body", [b"charge the card", b""])
def test_a_post_that_may_have_been_received_is_never_sent_twice(proxy, upstream, body):
    connection = proxy.tunnel(API)
    connection.get("/")
    connection.send_request("POST", "/held", body=body)

    call = upstream.take()
    call.read_body()
    call.drop()

    assert connection.response().status == 502
    assert [request.method for request in upstream.requests] == ["GET", "POST"]


def test_an_upstream_that_refuses_the_connection_is_502(egress):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        egress.pins[API] = "{}:{}".format(*not_listening.getsockname())

        response = egress.serve().get(f"https://{API}/")

    assert response.refusal == (502, "upstream_unreachable")
    assert API in response.error["message"]


@pytest.mark.parametrize("fault", ["an unknown authority", "another name"])
def test_no_request_goes_to_an_upstream_with_a_bad_certificate(egress, authority, tmp_path, fault):
    if fault == "another name":
        identity = authority.issue([DOCS])
    else:
        identity = Authority(tmp_path).issue([API])

    with closing(Upstream(identity.server_context())) as impostor:
        egress.pins[API] = impostor.address
        proxy = egress.serve()
        response = proxy.get(f"https://{API}/", bearer(proxy.tokens["ACME_KEY"]))

    assert response.refusal == (502, "upstream_certificate")
    assert (impostor.connections, impostor.requests) == (1, [])


def test_without_ca_file_a_private_authority_is_not_trusted(egress, upstream):
    pinned = f"upstream: {{connect_to: {{{DOCS}: '{upstream.address}'}}}}"
    egress.write_config(f"listen: 127.0.0.1:0\nallow: [{DOCS}]\n{pinned}\n")
    egress("start")

    response = egress.proxy().get(f"https://{DOCS}/")

    assert response.refusal == (502, "upstream_certificate")
    assert "ca_file" in response.error["message"]


def test_an_https_request_never_falls_back_to_plain_text(egress):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        egress.pins[PLAIN] = "{}:{}".format(*listener.getsockname())
        connection = egress.serve(allow=[PLAIN]).tunnel(PLAIN)
        connection.send_request("GET", "/")

        with listener.accept()[0] as peer:
            hello = peer.recv(4096)
            peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            assert connection.response().status == 502

    assert hello.startswith(b"\x16\x03"), "a TLS handshake record"
    assert PLAIN.encode() in hello, "with the server's name"
