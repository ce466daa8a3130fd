"""`tunnel: true` hosts are relayed as they are, and never given a key."""

import shlex
import socket
import ssl
from contextlib import ExitStack, closing

import pytest

from harness.client import Connection, strict_context
from harness.containers import ssh_image
from harness.git_server import GitServer
from harness.keys import bearer
from harness.peers import SshServer, make_ssh_key
from harness.upstream import API, DENIED, DOCS
from provider import GREETING

GIT = "git.acme.test"


def tunnels(*hosts: str) -> list[dict]:
    return [{"host": host, "tunnel": True} for host in hosts]


def connect(proxy, target: str) -> Connection:
    connection = proxy.connect(target)
    connection.send_request("CONNECT", target)
    assert connection.response_head().status == 200
    return connection


def client_hello(server_name: str | None) -> bytes:
    context, sent = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.check_hostname = False
    with pytest.raises(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=server_name).do_handshake()
    return sent.read()


def in_small_records(hello: bytes) -> bytes:
    pieces = (hello[at : at + 7] for at in range(5, len(hello), 7))
    return b"".join(hello[:3] + len(piece).to_bytes(2, "big") + piece for piece in pieces)


@pytest.fixture
def serve(egress, port):
    """Starts the daemon with a tunnel from GIT's port 22 to the test's own port."""
    egress.pins[GIT] = port.address
    return lambda **sections: egress.serve(allow=tunnels(f"{GIT}:22"), **sections)


def test_the_client_meets_the_upstreams_own_certificate_and_no_key_is_put_in(
    egress, authority, upstream
):
    proxy = egress.serve(allow=tunnels(DOCS))
    proxy.tls = strict_context(authority.certificate)
    token = proxy.tokens["ACME_KEY"]

    assert proxy.get(f"https://{DOCS}/", bearer(token)).body == GREETING

    assert upstream.last_key == token
    expected = {"method": "CONNECT", "host": DOCS, "decision": "allow", "credential": None}
    assert egress.audit(1)[0].items() >= expected.items()


def test_a_tls_hello_passes_only_if_it_names_the_tunnels_host(egress, serve, port):
    proxy = serve()
    right, wrong = client_hello(GIT), client_hello(DENIED)
    alert = b"\x15\x03\x03\0\2\1\x5a"

    for hello in (wrong, in_small_records(wrong), client_hello(None), alert + wrong):
        client, server = connect(proxy, f"{GIT}:22"), port.accept()
        client.send(hello)
        assert server.read_to_end() == b""
        with pytest.raises(ConnectionResetError):
            client.read_to_end()
    assert [record["code"] for record in egress.audit(4)] == ["host_mismatch"] * 4

    for hello in (right, in_small_records(right), client_hello(GIT.upper())):
        connect(proxy, f"{GIT}:22").send(hello)
        assert port.accept().read(len(hello)) == hello


def test_the_server_may_speak_first_and_each_direction_ends_on_its_own(egress, serve, port):
    proxy = serve()

    for client_ends_first in (True, False):
        client, server = connect(proxy, f"{GIT}:22"), port.accept()
        server.send(b"SSH-2.0-test\r\n")
        assert client.read(14) == b"SSH-2.0-test\r\n"

        first, second = (client, server) if client_ends_first else (server, client)
        first.send(b"question")
        first.socket.shutdown(socket.SHUT_WR)
        assert second.read_to_end() == b"question"
        second.send(b"answer" * 10_000)
        second.close()
        assert first.read_to_end() == b"answer" * 10_000

    records = [(entry["bytes_up"], entry["complete"]) for entry in egress.audit(2)]
    assert records == [(8, True), (60_000, True)]


def test_bytes_that_come_with_the_connect_are_relayed(serve, port):
    client = serve().connect()

    client.send(f"CONNECT {GIT}:22 HTTP/1.1\r\nHost: {GIT}:22\r\n\r\nearly".encode())
    client.socket.shutdown(socket.SHUT_WR)

    assert port.accept().read_to_end() == b"early"


def test_half_closed_tunnels_time_out_and_an_open_one_stays(egress, serve, port):
    proxy = serve(limits={"head_timeout": "700ms"})
    pairs = [(connect(proxy, f"{GIT}:22"), port.accept()) for _ in range(3)]
    (client, server), (left_client, _), (_, left_server) = pairs

    left_client.socket.shutdown(socket.SHUT_WR)
    left_server.socket.shutdown(socket.SHUT_WR)

    assert len(egress.audit(2)) == 2
    with pytest.raises(ConnectionResetError):
        left_client.read_to_end()
    assert left_server.read_to_end() == b""
    client.send(b"still here")
    assert server.read(10) == b"still here"


def test_an_upstream_that_cannot_be_reached_fails_the_connect(serve, port):
    proxy = serve()
    port.close()

    refused = proxy.connect(f"{GIT}:22").request("CONNECT", f"{GIT}:22")

    assert refused.refusal == (502, "upstream_unreachable")


def test_a_tunnel_opens_its_own_port_only(serve):
    assert serve().get(f"https://{GIT}/").refusal == (403, "host_not_allowed")


def test_a_credentials_host_under_a_wildcard_tunnel_is_still_intercepted(egress, upstream):
    proxy = egress.serve(allow=tunnels("*.acme.test"))

    assert proxy.get(f"https://{API}/", bearer("theirs")).refusal == (403, "foreign_credential")
    assert upstream.connections == 0


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ({"host": API}, "is a host of ACME_KEY"),
        ({"host": f"{API}:443"}, "is a host of ACME_KEY"),
        ({"host": GIT, "methods": ["GET"]}, "no `methods` or `paths`"),
    ],
)
def test_a_tunnel_that_would_void_a_rule_is_a_config_error(configured, entry, complaint):
    configured.configure(allow=[entry | {"tunnel": True}])

    assert complaint in configured("start", code=2).stderr


def test_a_sandbox_trusts_a_tunnelled_host_with_or_without_the_proxy_setting(
    configured, sandboxes, upstream
):
    configured.configure(allow=tunnels(DOCS))
    shell = sandboxes.shell()

    for flags in ("", "--noproxy '*'"):
        assert "issuer: CN=Stand-in root" in shell(f"curl -v --fail {flags} https://{DOCS}/")
    assert "Stand-in root" not in shell(f"curl -v --fail --noproxy '*' https://{API}/")
    assert len(upstream.requests) == 3


def test_git_clones_over_ssh_from_two_hosts_on_one_port_of_which_a_reload_adds_one(
    configured, sandboxes, images, tmp_path
):
    client_key, hosts = make_ssh_key(tmp_path / "id"), [GIT, "mirror.acme.test"]
    GitServer(tmp_path, "")
    sandboxes.image = images("ssh", ssh_image)
    with ExitStack() as cleanup:
        known_hosts = ""
        for host in hosts:
            (tmp_path / host).mkdir()
            server = SshServer(tmp_path / host, client_key, tmp_path / "project.git")
            cleanup.enter_context(closing(server))
            configured.pins[host] = server.address
            known_hosts += f"{host} {server.public_key}\n"

        configured.configure(allow=tunnels(f"{GIT}:22"))
        shell = sandboxes.shell(flags=["-w", "/tmp"])
        shell(f"umask 077; printf %s {shlex.quote(client_key.read_text())} >id")
        shell(f"printf %s {shlex.quote(known_hosts)} >known")
        ssh = "ssh -i id -o UserKnownHostsFile=known -o StrictHostKeyChecking=yes"
        clone = f"GIT_SSH_COMMAND='{ssh}' git clone --quiet {server.user}@{{0}}:project.git {{0}}"

        assert shell.attempt(clone.format(hosts[1])).code != 0
        configured.configure(allow=tunnels(*(f"{host}:22" for host in hosts)))
        configured("reload")

        for host in reversed(hosts):  # each must show its own host key
            shell(clone.format(host))
            assert shell(f"cat {host}/README") == GitServer.README
