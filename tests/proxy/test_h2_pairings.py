"""Real clients and servers. Each side negotiates for itself, so all four pairings work."""

import os
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest

from harness.http2 import dial
from harness.keys import ACME_KEY, bearer
from harness.nghttpd import NGHTTPD, Nghttpd
from harness.upstream import API, DOCS, PLAIN
from harness.waiting import PATIENCE

LARGE = 12 << 20


@pytest.fixture
def nghttpd(egress, identity, tmp_path):
    if not NGHTTPD:
        pytest.skip("nghttpd is not installed")
    (tmp_path / "file").write_bytes(b"a file")

    def start(*options: str, host: str = API) -> Nghttpd:
        server = Nghttpd(tmp_path, None if host == PLAIN else identity, *options)
        egress.pins[host] = servers.enter_context(closing(server)).address
        return server

    with ExitStack() as servers:
        yield start


@pytest.fixture(params=["to-1.1", "to-2"])
def seen(request, upstream):
    """Starts an upstream that echoes uploads. Gives the values that it saw of a field."""
    if request.param == "to-2":
        return request.getfixturevalue("nghttpd")().received
    upstream.routes["/file"] = lambda call: call.reply(call.read_body() or b"a file")
    return lambda name: [each.header(name) for each in upstream.requests]


def curl(egress, *arguments, stdin: bytes = b"") -> tuple[bytes, str]:
    """The body, and the version and status."""
    command = ["curl", "-sS", "-w", "%{stderr}%{http_version} %{http_code}", *arguments]
    done = subprocess.run(
        command, env=egress.client_environment(), input=stdin, capture_output=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    return done.stdout, done.stderr.decode()


def httpx_client(egress, proxy, http2: bool = True) -> httpx.Client:
    trust = ssl.create_default_context(cafile=egress.state / "ca.crt")
    return httpx.Client(
        http2=http2,
        proxy=f"http://{proxy.address}",
        verify=trust,
        trust_env=False,
        timeout=PATIENCE,
        headers=bearer(proxy.tokens["ACME_KEY"]),
    )


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_curl_has_its_token_swapped_and_a_large_body_carried_both_ways(
    seen, egress, token, version
):
    body = os.urandom(LARGE)
    options = [f"--http{version}", "--oauth2-bearer", token, "--data-binary", "@-"]

    echoed, outcome = curl(egress, *options, f"https://{API}/file", stdin=body)

    assert outcome == f"{version} 200"
    assert echoed == body
    assert seen("authorization") == [f"Bearer {ACME_KEY}"]


@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/2"])
def test_httpx_mixes_head_get_and_a_streamed_upload_on_one_connection(seen, egress, proxy, version):
    url, pieces = f"https://{API}/file", [os.urandom(100_000) for _ in range(10)]

    with httpx_client(egress, proxy, http2=version == "HTTP/2") as client:
        head, post, get = client.head(url), client.post(url, content=iter(pieces)), client.get(url)

    assert {response.http_version for response in (head, post, get)} == {version}
    assert (head.headers["Content-Length"], head.content) == ("6", b"")
    assert (post.content, get.content) == (b"".join(pieces), b"a file")
    assert seen("authorization") == [f"Bearer {ACME_KEY}"] * 3


def test_httpx_reads_a_refusal_and_goes_on(egress, proxy, upstream):
    with httpx_client(egress, proxy) as client:
        refused = client.post(f"https://{DOCS}/", content=bytes(1 << 20))
        del client.headers["Authorization"]
        allowed = client.get(f"https://{DOCS}/next")

    assert (refused.status_code, refused.json()["error"]["code"]) == (403, "token_wrong_host")
    assert (allowed.http_version, allowed.status_code) == ("HTTP/2", 200)
    assert [request.path for request in upstream.requests] == ["/next"]


def test_the_clients_of_one_worker_share_one_upstream_connection(nghttpd, egress):
    server = nghttpd()
    proxy = egress.serve()
    streams = [dial(proxy).request(path="/file") for _ in range(5)]

    with ThreadPoolExecutor(5) as threads:
        responses = list(threads.map(proxy.get, [f"https://{API}/file"] * 5))

    assert {each.body for each in responses} == {each.whole() for each in streams} == {b"a file"}
    assert len(server.connections()) == 1


@pytest.mark.parametrize(("limit", "count", "connections"), [(1000, 240, 3), (1, 6, 6)])
def test_streams_beyond_a_connections_limit_get_further_connections(
    nghttpd, egress, limit, count, connections
):
    server = nghttpd(f"--max-concurrent-streams={limit}")
    proxy = egress.serve()
    clients = [dial(proxy) for _ in range(3)]
    expect = [("expect", "100-continue")]
    streams = [clients[n % 3].request("POST", "/file", expect, end=False) for n in range(count)]
    assert {stream.head[":status"] for stream in streams} == {"100"}  # all are open at once

    for number, stream in enumerate(streams):
        stream.write(b"%d" % number, end=True)

    assert [int(stream.whole()) for stream in streams] == list(range(count))
    assert len(server.connections()) == connections


def test_http2_without_tls_is_carried_as_such(nghttpd, egress):
    server = nghttpd(host=PLAIN)
    egress.serve(allow=[PLAIN])

    options = ["--proxytunnel", "--http2-prior-knowledge"]
    assert curl(egress, *options, f"http://{PLAIN}/file") == (b"a file", "2 200")
    assert server.received(":scheme") == ["http"]
