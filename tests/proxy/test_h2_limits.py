"""Malformed frames and heads, budgets and flow control, as an HTTP/2 client meets them."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from h2.errors import ErrorCodes
from hyperframe import frame as frames

from harness.http2 import FRAME_SIZE, MOST_STREAMS, WINDOW, dial, request_fields
from harness.processes import kib
from harness.upstream import API
from harness.waiting import PATIENCE, wait_for
from http1 import Stream

MIB = 1 << 20
GET = request_fields()

MALFORMED_HEADS = {
    "crlf in a value": [*GET, ("x", "a\r\nauthorization: b")],
    "lf in a value": [*GET, ("x", "a\nb")],
    "nul in a value": [*GET, ("x", "a\0b")],
    "crlf in a name": [*GET, ("x: a\r\ny", "b")],
    "an upper-case name": [*GET, ("X", "a")],
    "an empty name": [*GET, ("", "a")],
    "crlf in the path": request_fields(path="/ HTTP/1.1\r\nx: y"),
    "a space in the method": request_fields(method="GET /admin"),
    "a URL as the path": request_fields(path="https://other.test/"),
    "no path": GET[:3],
    "two paths": [*GET, (":path", "/admin")],
    "a late pseudo-field": [*GET[:3], ("x", "y"), GET[3]],
    "connection": [*GET, ("connection", "keep-alive")],
    "transfer-encoding": [*GET, ("transfer-encoding", "chunked")],
    "upgrade": [*GET, ("upgrade", "websocket")],
    "te": [*GET, ("te", "gzip")],
    "a length without a body": [*GET, ("content-length", "5")],
    "two lengths": [*GET, ("content-length", "0"), ("content-length", "1")],
    "extended CONNECT": [*request_fields("CONNECT"), (":protocol", "websocket")],
}


@pytest.fixture
def client(proxy):
    return dial(proxy)


def assert_only_the_next_request_goes_upstream(client, upstream) -> None:
    assert client.request(path="/next").response().status == 200
    assert [request.path for request in upstream.requests] == ["/next"]


def test_a_malformed_head_ends_its_stream_only_and_is_audited(egress, client, upstream):
    for name, fields in MALFORMED_HEADS.items():
        stream = client.open()
        stream.send_head(fields, end=True)
        assert stream.failure() == ErrorCodes.PROTOCOL_ERROR, name

    assert_only_the_next_request_goes_upstream(client, upstream)
    codes = [record["code"] for record in egress.audit(len(MALFORMED_HEADS) + 1)]
    assert codes[:-1] == ["bad_request"] * len(MALFORMED_HEADS)


def test_a_head_that_only_our_rules_forbid_is_told_why(client, upstream):
    for fields, refusal in [
        ([(":method", "CONNECT"), (":authority", f"{API}:443")], (400, "bad_request")),
        ([GET[0], (":scheme", "ftp"), *GET[2:]], (400, "bad_request")),
        (request_fields(path="/a#b"), (400, "bad_request")),
        (request_fields(path="/" + "a" * 17000), (414, "target_too_long")),
        ([*GET, *[("x", "y")] * 201], (431, "head_too_large")),
        ([*GET, *[(f"x{n}", "y" * 9000) for n in range(8)]], (431, "head_too_large")),
        ([*GET, *[("cookie", "y" * 4000)] * 20], (431, "head_too_large")),
    ]:
        stream = client.open()
        stream.send_head(fields, end=True)
        assert stream.response().refusal == refusal

    assert_only_the_next_request_goes_upstream(client, upstream)


def test_an_hpack_bomb_is_not_unpacked(client, upstream):
    stream = client.open()
    block = client.encode([*GET, ("x", "y" * 4000)])

    client.send(*stream.head_frames(block + b"\xbe" * 200_000, end=True))  # 800 MB of fields

    assert stream.failure() == ErrorCodes.ENHANCE_YOUR_CALM
    assert_only_the_next_request_goes_upstream(client, upstream)


@pytest.mark.parametrize("body", [b"shor", b"too long"])
def test_a_body_that_belies_its_length_never_reaches_the_upstream_whole(client, upstream, body):
    stream = client.request("POST", "/held", [("content-length", "5")], end=False)
    call = upstream.take()

    stream.write(body, end=True)

    assert stream.failure() == ErrorCodes.PROTOCOL_ERROR
    with pytest.raises((EOFError, ConnectionResetError)):
        call.read_body()
    assert client.request().response().status == 200


@pytest.mark.parametrize("late", ["data", "head"])
@pytest.mark.parametrize("closed_by", ["its end", "a reset"])
def test_a_frame_on_a_stream_that_the_client_closed_ends_the_connection(client, closed_by, late):
    stream = client.request("POST", end=closed_by == "its end")
    if closed_by == "its end":
        stream.whole()
    else:
        stream.reset()
    assert client.request().response().status == 200

    if late == "data":
        stream.write(b"late", end=True)
    else:
        stream.send_head(GET, end=True)

    assert client.farewell() == ErrorCodes.STREAM_CLOSED


def test_a_stream_cannot_be_opened_below_an_earlier_one(client):
    skipped = client.open()
    assert client.request().response().status == 200

    skipped.send_head(GET, end=True)

    assert client.farewell() == ErrorCodes.PROTOCOL_ERROR


def test_frames_that_may_cross_the_end_of_their_stream_are_ignored(client, upstream):
    finished, cut = client.request(), client.request("POST", "/held", end=False)
    finished.whole()
    call = upstream.take()
    call.begin()
    call.drop()
    cut.failure()

    cut.write(b"on its way")
    cut.send_head([("x-sum", "1")], end=True)
    client.send(frames.WindowUpdateFrame(finished.id, 1), frames.PriorityFrame(finished.id))
    finished.reset()

    for _ in range(300):  # more than are remembered
        assert client.request().response().status == 200


def test_a_malformed_frame_ends_its_connection_only(proxy, upstream):
    bystander = dial(proxy)
    for data, error in [
        (frames.DataFrame(7, b"idle stream").serialize(), ErrorCodes.PROTOCOL_ERROR),
        (frames.ContinuationFrame(1).serialize(), ErrorCodes.PROTOCOL_ERROR),
        (frames.HeadersFrame(2, b"\x82").serialize(), ErrorCodes.PROTOCOL_ERROR),
        (frames.HeadersFrame(1, b"\xff\x7f").serialize(), ErrorCodes.COMPRESSION_ERROR),
        (frames.HeadersFrame(1, bytes(FRAME_SIZE + 1)).serialize(), ErrorCodes.FRAME_SIZE_ERROR),
        (frames.WindowUpdateFrame(0, 2**31 - 1).serialize(), ErrorCodes.FLOW_CONTROL_ERROR),
        (b"\0\0\1\6\0\0\0\0\0\0", ErrorCodes.FRAME_SIZE_ERROR),  # a PING of one byte
    ]:
        client = dial(proxy)
        client.socket.sendall(data)
        assert client.farewell() == error
        client.wait_for_close()

    assert_only_the_next_request_goes_upstream(bystander, upstream)


def test_the_101st_stream_is_refused_and_the_others_go_on(origin, client):
    streams = [client.request() for _ in range(101)]

    assert streams.pop().failure() == ErrorCodes.REFUSED_STREAM
    assert client.settings[MOST_STREAMS] == 100
    calls = origin.calls()
    for _ in streams:
        next(calls).reply()
    assert {stream.whole() for stream in streams} == {b"fine"}


def opened_and_reset(client):
    for _ in range(1500):
        stream = client.open()
        yield from stream.head_frames(client.encode(GET), end=False)
        yield frames.RstStreamFrame(stream.id, ErrorCodes.CANCEL)


def provoked_resets(client):
    for _ in range(1500):
        stream = client.open()
        yield from stream.head_frames(client.encode(GET), end=False)
        yield frames.HeadersFrame(stream.id, flags=["END_HEADERS"])  # trailers that end nothing


def after_a_head(frame, flags=("END_HEADERS",)):
    return lambda client: [frames.HeadersFrame(1, client.encode(GET), flags=flags), *[frame] * 3000]


FLOODS = {
    "resets": opened_and_reset,
    "provoked-resets": provoked_resets,
    "continuations": after_a_head(frames.ContinuationFrame(1), flags=()),
    "empty-data": after_a_head(frames.DataFrame(1)),
    "padding": after_a_head(frames.DataFrame(1, pad_length=1, flags=["PADDED"])),
    "window-updates": after_a_head(frames.WindowUpdateFrame(1, 1)),
    "pings": lambda _: [frames.PingFrame()] * 3000,
    "settings": lambda _: [frames.SettingsFrame()] * 3000,
    "priorities": lambda _: [frames.PriorityFrame(99)] * 3000,
}


@pytest.mark.parametrize("kind", FLOODS)
def test_a_flood_of_useless_frames_ends_its_connection_only(origin, proxy, client, kind):
    bystander = dial(proxy)
    stream = bystander.request()
    call = origin.accept().take()

    client.flood(list(FLOODS[kind](client)))

    assert client.farewell() == ErrorCodes.ENHANCE_YOUR_CALM
    call.reply()
    assert stream.whole() == b"fine"


def test_a_client_may_return_credit_late_and_for_every_frame(origin, proxy):
    stream = dial(proxy, settings={WINDOW: 64 * MIB}).request()
    stream.gives_credit = False
    call = origin.accept().take()
    call.begin()
    for _ in range(100):
        call.write(bytes(100_000))
        stream.read(100_000)

    stream.peer.send(*[frames.WindowUpdateFrame(stream.id, 4000)] * 2500)
    stream.peer.sync()
    call.write(b"end", end=True)

    assert stream.whole() == b"end"


def test_an_unfinished_head_ends_the_connection_in_time(egress):
    client = dial(egress.serve(limits={"head_timeout": "1s"}))
    client.request().whole()

    client.send(frames.HeadersFrame(3, client.encode(GET)))

    assert client.farewell() == ErrorCodes.NO_ERROR
    client.wait_for_close()


def test_a_head_whose_stream_is_reset_meanwhile_does_not_count_as_unfinished(origin, egress):
    proxy = egress.serve(limits={"head_timeout": "1s"})
    client = dial(proxy)
    other, stream = client.request(), client.request("POST", end=False)
    calls = origin.calls()
    call, doomed = next(calls), next(calls)
    doomed.begin()
    client.sync()
    client.send(frames.HeadersFrame(stream.id, client.encode([("x", "1")]), flags=["END_STREAM"]))
    doomed.reset()
    stream.failure()

    client.send(frames.ContinuationFrame(stream.id, flags=["END_HEADERS"]))

    dial(proxy).wait_for_close()  # this one says nothing, so its end shows that the time is up
    call.reply()
    assert other.whole() == b"fine"


def test_a_download_that_stalls_holds_back_its_own_upstream_stream_only(origin, client):
    stalled = client.request()
    stalled.gives_credit = False
    calls = origin.calls()
    call = next(calls)
    call.begin()

    sent = call.fill()

    assert sent < MIB
    other = client.request()
    with ThreadPoolExecutor() as threads:
        threads.submit(next(calls).reply, bytes(2 * MIB))
        assert len(other.whole()) == 2 * MIB
        stalled.resume()
        threads.submit(call.write, bytes(MIB), end=True)
        assert len(stalled.whole()) == sent + MIB


def test_an_upload_that_stalls_holds_back_its_own_client_stream_only(origin, client):
    stalled = client.request("POST", end=False)
    calls = origin.calls()
    call = next(calls)
    call.gives_credit = False

    sent = stalled.fill()

    assert sent < MIB
    with ThreadPoolExecutor() as threads:
        other = threads.submit(client.post, bytes(2 * MIB))
        assert len(next(calls).whole()) == 2 * MIB
        other.result()
        call.resume()
        threads.submit(stalled.write, bytes(MIB), end=True)
        assert len(call.whole()) == sent + MIB


def test_a_client_that_sends_beyond_its_credit_is_stopped(origin, client):
    stream = client.request("POST", end=False)
    origin.accept().take()
    client.sync()

    client.flood([frames.DataFrame(stream.id, bytes(FRAME_SIZE))] * 64)

    client.until(lambda: stream.error or client.goaway)
    assert (stream.error or client.farewell()) == ErrorCodes.FLOW_CONTROL_ERROR


def send_until_closed(stream: Stream) -> None:
    for _ in range(4096):
        stream.send(bytes(MIB // 16))


def test_a_client_that_reads_nothing_is_given_up_and_its_upstream_closed(egress, upstream):
    proxy = egress.serve(limits={"silence_timeout": "1s"})
    dial(proxy, settings={WINDOW: 2**31 - 1}).request(path="/held")
    call = upstream.take()
    call.send_head(200, [("Content-Length", str(1024 * MIB))])

    with pytest.raises(OSError) as closed:  # noqa: PT011 - TLS has several ways to say it
        send_until_closed(call.stream)

    assert not isinstance(closed.value, TimeoutError)
    (record,) = egress.audit(1)
    assert record["bytes_down"] < 32 * MIB  # the kernel's buffers, and no more


def test_a_client_that_reads_nothing_cannot_pile_up_answers_behind_an_open_stream(
    egress, proxy, upstream
):
    client = dial(proxy, settings={WINDOW: 2**31 - 1})
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    download = client.request("POST", "/held", end=False)
    call = upstream.take()
    call.send_head(200, [("Content-Length", str(1024 * MIB))])
    call.stream.socket.settimeout(0.3)
    with pytest.raises(TimeoutError):
        send_until_closed(call.stream)

    call.stream.socket.settimeout(PATIENCE)
    upload = call.stream.pieces(call.request)
    for _ in range(100):  # each wake-up takes up some of the room that the kernel has left
        download.write(b".")
        assert next(upload) == b"."

    pathless = client.encode(GET[:3])  # 900 of these are within the budget for resets
    client.flood([client.open().head_frames(pathless, end=True)[0] for _ in range(900)])

    wait_for("its end", lambda: any(record["path"] == "/held" for record in egress.audit(1)))
    client.wait_for_close()
    assert not download.ended


@pytest.mark.memory
def test_1_gib_to_a_slow_reader_grows_the_worker_by_less_than_4_mib(origin, egress, proxy):
    (worker,) = egress.status()["workers"]
    stream = dial(proxy, settings={WINDOW: MIB}).request()
    call = origin.accept().take()
    call.begin()
    peak, block = kib(worker, "VmHWM"), bytes(MIB)

    # Four times, the reader stops until the pressure has reached the writer.
    with ThreadPoolExecutor() as threads:
        for _ in range(4):
            stream.read(call.fill())
            writing = threads.submit(lambda: [call.write(block) for _ in range(256)])
            assert all(stream.read_in_bulk(MIB) == block for _ in range(256))
            writing.result()

    assert kib(worker, "VmHWM") - peak < 4096
