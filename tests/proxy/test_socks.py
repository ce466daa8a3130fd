"""SOCKS5 on the proxy port, under the same policy as CONNECT."""

import json
import subprocess

import pytest

from harness.client import Connection
from harness.keys import ACME_KEY, bearer
from harness.upstream import API, DENIED, DOCS, PLAIN
from provider import GREETING

HELLO, WELCOME = b"\5\1\0", b"\5\0"
SUCCEEDED, FAILED, UNREACHABLE, NO_SUCH_COMMAND, NO_SUCH_ADDRESS_TYPE = 0, 1, 4, 7, 8


def request(host: str, port: int, command: int = 1) -> bytes:
    return bytes([5, command, 0, 3, len(host)]) + host.encode() + port.to_bytes(2, "big")


def reply(code: int) -> bytes:
    return bytes([5, code, 0, 1]) + bytes(6)


def open_tunnel(proxy, host: str, port: int) -> Connection:
    connection = proxy.connect(host)
    for byte in HELLO + request(host, port):
        connection.send(bytes([byte]))
    assert connection.read(12) == WELCOME + reply(SUCCEEDED)
    return connection


def test_curl_gets_the_swap_a_plain_page_and_a_readable_refusal(egress, upstream, plain_upstream):
    proxy = egress.serve(allow=[PLAIN])
    command = ["curl", "-sS", "--proxy", f"socks5h://{proxy.address}"]
    environment = egress.client_environment()

    def curl(*arguments: str) -> bytes:
        return subprocess.check_output([*command, *arguments], env=environment, timeout=20)

    assert curl("--oauth2-bearer", proxy.tokens["ACME_KEY"], f"https://{API}/") == GREETING
    assert curl(f"http://{PLAIN}/page") == GREETING
    assert f"hermes-egress allow {DENIED}".encode() in curl(f"https://{DENIED}/")
    assert upstream.last_key == ACME_KEY
    assert upstream.connections == 1
    assert plain_upstream.last.target == "/page"


def test_in_a_sandbox_the_client_may_resolve_the_name_itself(configured, sandboxes, upstream):
    shell = sandboxes.shell()

    for scheme in ("socks5h", "socks5"):
        curl = f'curl -sS --proxy "{scheme}://${{HTTPS_PROXY#http://}}" --oauth2-bearer $ACME_KEY'
        assert shell(f"{curl} https://{API}/") == GREETING.decode().strip()
        assert upstream.last_key == ACME_KEY
        assert "host_not_allowed" in shell(f"{curl} https://{DENIED}/")
    assert len(upstream.requests) == 2


def test_the_host_of_the_request_must_be_the_one_that_was_asked_for(proxy, token, upstream):
    response = open_tunnel(proxy, DOCS, 80).get("/", bearer(token) | {"Host": API})

    assert response.refusal == (421, "host_mismatch")
    assert upstream.connections == 0


def test_a_tunnel_host_is_relayed_and_a_denied_one_is_never_dialled(egress, port, upstream):
    egress.pins["git.acme.test"] = port.address
    proxy = egress.serve(allow=[{"host": "git.acme.test:22", "tunnel": True}])

    denied = open_tunnel(proxy, DENIED, 22)
    denied.send(b"SSH-2.0-test\r\n\r\n")
    assert denied.response().refusal == (403, "host_not_allowed")
    assert upstream.connections == 0

    client = open_tunnel(proxy, "GIT.acme.test.", 22)
    port.accept().send(b"hello")
    assert client.read(5) == b"hello"

    port.close()
    late = proxy.connect()
    late.send(HELLO + request("git.acme.test", 22))
    assert late.read_to_end() == WELCOME + reply(UNREACHABLE)


def test_a_malformed_request_gets_its_error_and_ends_that_connection_only(proxy, upstream):
    bystander = proxy.tunnel(API)

    for sent, answer in [
        (b"\5\0", b"\5\xff"),
        (b"\5\1\1", b"\5\xff"),
        (b"\5\1\2" + b"\7", b"\5\2" + b"\1\1"),
        (HELLO + b"\4\1\0\3", WELCOME + reply(FAILED)),
        (HELLO + b"\5\1\0\x09", WELCOME + reply(NO_SUCH_ADDRESS_TYPE)),
        (HELLO + request(API, 443, command=2), WELCOME + reply(NO_SUCH_COMMAND)),
        (HELLO + request(API, 443, command=3), WELCOME + reply(NO_SUCH_COMMAND)),
        (HELLO + request(API, 0), WELCOME + reply(FAILED)),
        (HELLO + request("", 443), WELCOME + reply(FAILED)),
        (HELLO + request(f"{API}\0.{DENIED}", 443), WELCOME + reply(FAILED)),
        (HELLO + request(f"{API}:443", 443), WELCOME + reply(FAILED)),
    ]:
        connection = proxy.connect()
        connection.send(sent)
        assert connection.read_to_end() == answer, sent

    assert upstream.connections == 0
    assert bystander.get().status == 200


def test_a_handshake_that_is_never_finished_is_closed(egress):
    connection = egress.serve(limits={"head_timeout": "200ms"}).connect()

    connection.send(HELLO + request(API, 443)[:-1])

    assert connection.read_to_end() == WELCOME


@pytest.mark.usefixtures("network")
def test_off_loopback_a_minted_token_is_the_password(egress):
    proxy = egress.serve(listen="0.0.0.0:0")
    proxy.address = proxy.address.replace("0.0.0.0", "127.0.0.1")
    minted = json.loads(egress("token", "mint", "ada", "--json").stdout)["ACME_KEY"]

    def log_in(password: str) -> Connection:
        connection = proxy.connect()
        connection.send(b"\5\2\0\2" + b"\1\2me" + bytes([len(password)]) + password.encode())
        connection.send(request(API, 443))
        return connection

    anonymous = proxy.connect()
    anonymous.send(HELLO + request(API, 443))
    assert anonymous.read_to_end() == b"\5\xff"
    for password in ("guess", proxy.tokens["ACME_KEY"]):
        assert log_in(password).read_to_end() == b"\5\2\1\1"
    assert log_in(minted).read(14) == b"\5\2\1\0" + reply(SUCCEEDED)
