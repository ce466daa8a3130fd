"""What two parsers could read differently is refused, whichever side sends it."""

import gzip

import pytest

from harness.http2 import dial
from harness.keys import ACME_KEY, masked
from harness.upstream import API, DOCS
from provider import GREETING

POST = f"POST / HTTP/1.1\r\nHost: {DOCS}\r\n"

BAD_REQUESTS = {
    "length and chunked": POST + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "two lengths": POST + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "a list of lengths": POST + "Content-Length: 1, 2\r\n\r\nab",
    "a signed length": POST + "Content-Length: +1\r\n\r\na",
    "an overflowing length": POST + f"Content-Length: {2**64 + 1}\r\n\r\na",
    "an unknown coding": POST + "Transfer-Encoding: xchunked\r\n\r\n0\r\n\r\n",
    "a folded line": POST + "X-A: 1\r\n 2\r\n\r\n",
    "a bare LF": POST + "X-A: 1\nX-B: 2\r\n\r\n",
    "only bare LFs": f"GET / HTTP/1.1\nHost: {DOCS}\n\n",
    "a bare CR": POST + "X-A: 1\rX-B: 2\r\n\r\n",
    "a NUL": POST + "X-A: 1\0\r\n\r\n",
    "an empty name": POST + ": 1\r\n\r\n",
    "a space before the colon": POST + "Content-Length : 0\r\n\r\n",
    "two hosts": POST + f"Host: {API}\r\n\r\n",
    "no host": "GET / HTTP/1.1\r\n\r\n",
    "a space in the target": f"GET /a b HTTP/1.1\r\nHost: {DOCS}\r\n\r\n",
    "an unknown version": f"GET / HTTP/7\r\nHost: {DOCS}\r\n\r\n",
}

BAD_RESPONSES = {
    "not HTTP": "SSH-2.0-OpenSSH\r\n\r\n",
    "two lengths": "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "length and chunked": "HTTP/1.1 200 OK\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n"
    "\r\n0\r\n\r\n",
    "a bare CR": "HTTP/1.1 200 OK\r\nX-A: 1\rX-B: 2\r\nContent-Length: 0\r\n\r\n",
    "an upgrade that nobody asked for": "HTTP/1.1 101 Switching Protocols\r\nUpgrade: x\r\n\r\n",
    "an endless head": "HTTP/1.1 200 OK\r\nX-A: " + "a" * 70_000,
}


def test_a_malformed_request_ends_its_connection_and_nothing_goes_upstream(proxy, upstream):
    bystander = proxy.tunnel(DOCS)

    for fault, request in BAD_REQUESTS.items():
        connection = proxy.tunnel(DOCS)
        connection.send(request.encode())
        assert connection.response().refusal == (400, "bad_request"), fault
        assert connection.read_to_end() == b"", fault

    assert upstream.connections == 0
    assert bystander.get("/").body == GREETING


def test_a_malformed_destination_is_refused(proxy, upstream):
    lines = [f"CONNECT {DOCS}:{port}" for port in ("0", "65536", "https")]
    lines += [f"CONNECT user@{DOCS}:443", "CONNECT :443", f"GET ftp://{DOCS}/"]
    lines += [f"GET https://{API}@{DOCS}/"]

    for line in lines:
        connection = proxy.connect()
        connection.send(f"{line} HTTP/1.1\r\nHost: {DOCS}\r\n\r\n".encode())
        assert connection.response().refusal == (400, "bad_request"), line
    assert upstream.connections == 0


@pytest.mark.parametrize(
    "rest", ["zz\r\n", "1\r\nab\r\n0\r\n\r\n", "1\na\n0\n\n", "f" * 17 + "\r\n"]
)
def test_a_malformed_chunk_never_completes_the_upload(proxy, upstream, rest):
    connection = proxy.tunnel(DOCS)
    connection.send_request("POST", "/held", {"Transfer-Encoding": "chunked"})
    call = upstream.take()

    connection.send(rest.encode())

    assert connection.response().refusal == (400, "bad_request")
    with pytest.raises((EOFError, ConnectionError)):
        call.read_body()


def test_a_malformed_response_becomes_502(proxy, upstream):
    for fault, response in BAD_RESPONSES.items():
        connection = proxy.tunnel(DOCS)
        connection.send_request("GET", "/held")
        upstream.take().stream.send(response.encode())
        assert connection.response().refusal == (502, "upstream_protocol"), fault


@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/2"])
def test_a_sloppy_response_is_relayed_in_good_form(proxy, upstream, version):
    sloppy = b"HTTP/1.1  200 OK\r\nTransfer-Encoding: chunked\r\nx-served-by : a\r\nno colon\r\n"
    sloppy += b"x-list: 1,\r\n\t2\nTransfer-Encoding: chunked\r\n\r\n2\nok\n0\r\n\r\n"
    upstream.routes["/"] = lambda call: call.stream.send(sloppy)

    if version == "HTTP/2":
        response = dial(proxy).request().response()
    else:
        response = proxy.get(f"https://{API}/")

    assert (response.status, response.body) == (200, b"ok")
    assert response.fields[1:] == [("x-served-by", "a"), ("x-list", "1, 2")]


def test_no_key_gets_out_in_a_sloppy_response(proxy, upstream):
    def answer(fields: str, body: bytes = b""):
        head = f"HTTP/1.1 200 OK\r\n{fields}\r\nContent-Length: {len(body)}\r\n\r\n"
        upstream.routes["/"] = lambda call: call.stream.send(head.encode() + body)
        return proxy.get(f"https://{API}/")

    for fields, seen in [
        (f"X-Seen : {ACME_KEY}", masked(ACME_KEY)),
        (f"X-Seen: Bearer\r\n {ACME_KEY}", f"Bearer {masked(ACME_KEY)}"),
        (f"X-Seen: {ACME_KEY[:20]}\r\n\t{ACME_KEY[20:]}", "*" * (len(ACME_KEY) + 1)),
        (f"X-Seen: 1\r\n{ACME_KEY}", "1"),
    ]:
        assert answer(fields).fields == [("X-Seen", seen), ("Content-Length", "0")]

    for fields, code in [
        ("Content-Encoding : gzip", "response_withheld"),
        ("Content-Encoding:\r\n gzip", "response_withheld"),
        ("Content-Encoding gzip", "upstream_protocol"),
        ("X-A: 1\r\n Content-Encoding: gzip", "upstream_protocol"),
        ("X-A: 1\n\nContent-Encoding: gzip", "upstream_protocol"),
    ]:
        assert answer(fields, gzip.compress(ACME_KEY.encode())).refusal == (502, code), fields


def test_bytes_after_a_response_are_not_taken_for_the_next_one(proxy, upstream):
    answer = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n%b"
    upstream.routes["/twice"] = lambda call: call.stream.send(answer % b"first" + answer % b"extra")
    connection = proxy.tunnel(DOCS)

    assert connection.get("/twice").body == b"first"
    assert connection.get("/").body == GREETING
