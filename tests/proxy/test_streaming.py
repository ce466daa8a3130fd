"""Bodies flow as they come, in constant memory, and a cut stream never looks complete."""

import hashlib
import os
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.processes import kib
from harness.upstream import API
from harness.waiting import wait_for
from http1 import format_chunk, format_last_chunk

MIB = 1 << 20
CUT = (ssl.SSLError, ConnectionResetError)  # a clean TLS close would be an EOFError


@pytest.fixture
def connection(proxy):
    return proxy.tunnel(API)


@pytest.fixture
def call(connection, upstream):
    """A GET that has reached the upstream."""
    connection.send_request("GET", "/held")
    return upstream.take()


@pytest.mark.parametrize("content_type", ["text/event-stream", "application/json"])
def test_each_small_chunk_arrives_before_the_next_is_sent(connection, call, content_type):
    call.begin(content_type)
    pieces = connection.pieces(connection.response_head())

    for piece in (b"data: one\n\n", b"2", b'{"three": 3}'):
        call.write(piece)
        assert next(pieces) == piece

    call.end()
    assert list(pieces) == []


def test_a_body_of_known_length_arrives_as_it_is_sent(connection, call):
    call.send_head(200, [("Content-Length", "2")])
    pieces = connection.pieces(connection.response_head())

    for piece in (b"1", b"2"):
        call.stream.send(piece)
        assert next(pieces) == piece


def test_both_directions_stream_at_once(connection, upstream):
    connection.send_request("POST", "/held", {"Transfer-Encoding": "chunked"})
    call = upstream.take()
    call.begin()
    up, down = call.stream.pieces(call.request), connection.pieces(connection.response_head())

    for turn in (b"1", b"2", b"3"):
        connection.send(format_chunk(turn))
        assert next(up) == turn
        call.write(turn)
        assert next(down) == turn

    connection.send(format_last_chunk())
    call.end()
    assert list(up) == list(down) == []


@pytest.mark.parametrize(
    ("framing", "start"),
    [
        ([("Transfer-Encoding", "chunked")], format_chunk(b"start")),
        ([("Content-Length", "100")], b"start"),
        ([], b"start"),
    ],
    ids=["chunked", "counted", "close-delimited"],
)
def test_an_upstream_that_dies_in_mid_stream_fails_the_transfer(connection, call, framing, start):
    call.send_head(200, framing)
    call.stream.send(start)
    pieces = connection.pieces(connection.response_head())
    assert next(pieces) == b"start"

    call.drop()

    with pytest.raises(CUT):
        list(pieces)


def test_a_clean_close_before_the_last_chunk_fails_the_transfer_too(connection, call):
    call.begin()
    response = connection.response_head()

    call.close_cleanly()

    with pytest.raises(CUT):
        connection.read_body(response)


def test_a_body_that_a_clean_close_ends_arrives_whole_in_chunks(connection, call):
    call.send_head(200)
    call.stream.send(b"all of it")
    call.close_cleanly()

    response = connection.response()
    assert (response.header("Transfer-Encoding"), response.body) == ("chunked", b"all of it")


def test_a_client_that_leaves_in_mid_stream_closes_the_upstream(connection, call):
    call.begin()
    connection.response_head()

    connection.close()

    assert call.stream.read_to_end() == b""


def test_a_client_that_leaves_before_the_answer_closes_the_upstream(connection, call):
    connection.close()

    assert call.stream.read_to_end() == b""


def test_an_abandoned_upload_never_looks_complete(connection, upstream):
    connection.send_request("POST", "/held", {"Transfer-Encoding": "chunked"})
    connection.send(format_chunk(b"start"))
    call = upstream.take()

    connection.close()

    with pytest.raises((EOFError, ConnectionResetError)):
        call.read_body()


def test_a_150_mb_upload_arrives_whole(connection, upstream):
    block, count = os.urandom(MIB), 150
    sent, received = hashlib.sha1(), hashlib.sha1()

    def digest(call):
        for piece in call.stream.pieces(call.request):
            received.update(piece)
        call.reply()

    upstream.routes["/"] = digest
    connection.send_request("PUT", "/", {"Content-Length": str(count * MIB)})
    for _ in range(count):
        connection.send(block)
        sent.update(block)

    assert connection.response().status == 200
    assert received.digest() == sent.digest()


def send_counting(stream, size: int, sent: list[int]) -> None:
    block = bytes(MIB // 16)
    for _ in range(size // len(block)):
        stream.send(block)
        sent[0] += len(block)


def is_held_back(sent: list[int], size: int) -> bool:
    before = sent[0]
    time.sleep(0.2)
    return before == sent[0] < size


@pytest.mark.memory
@pytest.mark.parametrize(("direction", "size"), [("down", 1024 * MIB), ("up", 150 * MIB)])
def test_a_huge_transfer_to_a_slow_reader_grows_the_worker_by_less_than_2_mib(
    egress, connection, upstream, direction, size
):
    (worker,) = egress.status()["workers"]
    connection.get("/warm-up")
    resident, peak = kib(worker, "VmRSS"), kib(worker, "VmHWM")

    length = [("Content-Length", str(size))]
    if direction == "down":
        connection.send_request("GET", "/held")
        call = upstream.take()
        call.send_head(200, length)
        writer, pieces = call.stream, connection.pieces(connection.response_head())
    else:
        connection.send_request("PUT", "/held", length)
        call = upstream.take()
        writer, pieces = connection, call.stream.pieces(call.request)

    # Four times, the reader stops until the pressure has reached the writer.
    sent, received, next_stop = [0], 0, 0
    with ThreadPoolExecutor() as threads:
        threads.submit(send_counting, writer, size, sent)
        for piece in pieces:
            received += len(piece)
            if received > next_stop:
                next_stop += size // 4
                wait_for("the writer to be held back", lambda: is_held_back(sent, size))
                assert kib(worker, "VmRSS") - resident < 2048

    assert received == size
    assert kib(worker, "VmHWM") - peak < 2048
