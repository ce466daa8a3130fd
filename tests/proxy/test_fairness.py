"""Costly traffic is handled in steps. Others are served in between, and nothing of it is lost."""

import gzip
import os
import ssl
import threading
import zlib
from contextlib import suppress

import pytest

from harness.egress import ACME
from harness.http2 import WINDOW, dial
from harness.keys import ACME_KEY, masked
from harness.processes import kib
from harness.upstream import API, DOCS
from http1 import format_chunk, format_head, format_last_chunk

GZIP = ("Content-Encoding", "gzip")
MEMBER = gzip.compress(bytes(8 << 20))  # about 8 KiB; a gzip body may have any number of them


def download(proxy, upstream, body: bytes, fields=(GZIP,)):
    """Sends the body in one piece, and returns the client's connection and the upstream's call."""
    connection = proxy.tunnel(API)
    connection.send_request("GET", "/held")
    call = upstream.take()
    head = format_head("HTTP/1.1 200 OK", [*fields, ("Transfer-Encoding", "chunked")])
    call.stream.send(head + body)
    return connection, call


def grpc_message(payload: bytes) -> bytes:
    return b"\1" + len(payload).to_bytes(4, "big") + payload


@pytest.mark.parametrize("coding", ["content-encoding", "grpc-encoding"])
def test_a_stream_is_answered_while_its_neighbour_is_still_being_inflated(origin, proxy, coding):
    """The two share their connection on each side."""
    client = dial(proxy, settings={WINDOW: 1 << 20})
    costly, cheap = client.request(), client.request()
    calls = origin.calls()
    first, second = next(calls), next(calls)
    body = (MEMBER if coding == "content-encoding" else grpc_message(MEMBER)) * 50
    first.begin(fields=[(coding, "gzip")])
    first.write(body)
    first.send_head([("x-seen", ACME_KEY)], end=True)
    first.peer.sync()
    second.reply()

    assert cheap.whole() == b"fine"
    assert not costly.ended
    assert costly.whole() == body
    assert costly.blocks[-1] == [("x-seen", masked(ACME_KEY))]


@pytest.mark.memory
def test_eight_bodies_that_inflate_to_8_gib_stall_nobody_and_hold_little(egress, proxy, upstream):
    (worker,) = egress.status()["workers"]
    neighbour, before = proxy.tunnel(DOCS), kib(worker, "RssAnon")

    def send(call):
        with suppress(OSError):
            call.write(MEMBER * 1024)

    downloads = [download(proxy, upstream, b"") for _ in range(8)]
    for connection, call in downloads:
        threading.Thread(target=send, args=[call], daemon=True).start()
        next(connection.pieces(connection.response_head()))

    assert [neighbour.get().status for _ in range(20)] == [200] * 20
    assert kib(worker, "RssAnon") - before < 16 << 10
    assert {record["host"] for record in egress.audit(20)} == {DOCS}  # none of them has ended


def test_a_costly_body_arrives_whole_though_its_upstream_has_closed_since(proxy, upstream):
    connection, call = download(proxy, upstream, format_chunk(MEMBER * 4) + format_last_chunk())
    call.close_cleanly()

    assert connection.response().body == MEMBER * 4


def test_a_costly_body_that_is_cut_arrives_up_to_the_cut(egress, proxy, upstream):
    connection, call = download(proxy, upstream, format_chunk(MEMBER * 4))
    call.close_cleanly()

    assert connection.read_until_cut(connection.response_head()) == MEMBER * 4
    assert egress.audit(1)[0].items() >= {"code": "upstream_protocol", "complete": False}.items()


def test_a_key_at_the_end_of_a_costly_body_is_withheld(egress, proxy, upstream):
    body = MEMBER * 4 + gzip.compress(ACME_KEY.encode())
    connection, _ = download(proxy, upstream, format_chunk(body) + format_last_chunk())

    received = connection.read_until_cut(connection.response_head())

    assert received.startswith(MEMBER * 4)
    assert zlib.decompressobj(31).decompress(received.removeprefix(MEMBER * 4)) == b""
    assert egress.audit(1)[0]["code"] == "response_withheld"


def test_a_body_in_chunks_of_one_byte_is_masked_and_complete(proxy, upstream):
    text = f"{'.' * 1000}{ACME_KEY}" * 30
    chunks = b"".join(format_chunk(letter.encode()) for letter in text)
    connection, call = download(proxy, upstream, chunks + format_last_chunk(), fields=())
    call.close_cleanly()

    assert connection.response().body.decode() == text.replace(ACME_KEY, masked(ACME_KEY))


def test_an_upload_in_tls_records_of_one_byte_is_complete(proxy, upstream):
    plain, body = proxy.connect(f"{DOCS}:443"), os.urandom(20_000)
    plain.send_request("CONNECT", plain.host)
    plain.response_head()
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = proxy.tls.wrap_bio(incoming, outgoing, server_hostname=DOCS)
    while not tls.version():
        with suppress(ssl.SSLWantReadError):
            tls.do_handshake()
            break
        plain.send(outgoing.read())
        incoming.write(plain.socket.recv(65536))

    fields = [("Host", DOCS), ("Content-Length", str(len(body)))]
    for byte in format_head("POST /held HTTP/1.1", fields) + body:
        tls.write(bytes([byte]))
    plain.send(outgoing.read())

    assert upstream.take().read_body() == body


def test_pipelined_requests_are_all_answered_in_order(proxy):
    connection, hosts = proxy.connect(), [f"{number}.denied.test" for number in range(2000)]
    requests = (format_head(f"GET http://{host}/ HTTP/1.1", [("Host", host)]) for host in hosts)
    threading.Thread(target=connection.send, args=[b"".join(requests)], daemon=True).start()

    for host in hosts:
        assert host in connection.response().error["message"]


def test_a_stream_is_refused_while_the_fields_of_its_neighbours_body_are_read(egress, upstream):
    proxy = egress.serve(credentials={"ACME_KEY": ACME | {"in": {"body": ["key"]}}})
    client, padding = dial(proxy), b"&" * (4 << 20)
    costly = client.post(padding + b"key=somebody-elses")
    client.sync()

    cheap = client.post(b"key=somebody-elses")

    assert cheap.response().refusal == (403, "foreign_credential")
    assert not costly.blocks
    assert costly.response().refusal == (403, "foreign_credential")

    abandoned = client.post(padding)
    abandoned.reset()
    swapped = client.post(padding + f"key={proxy.tokens['ACME_KEY']}".encode(), "/held")
    call = upstream.take()
    assert call.read_body() == padding + f"key={ACME_KEY}".encode()
    call.reply()
    assert swapped.response().status == 200
    assert len(upstream.requests) == 1
