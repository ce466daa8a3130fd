"""What a message keeps, and what it loses, on its way through HTTP/2."""

import gzip
import ssl

import pytest
from h2.errors import ErrorCodes

from harness.http2 import dial, request_fields
from harness.keys import ACME_KEY, MARK
from harness.upstream import API, DENIED, DOCS
from http1 import format_chunk, format_last_chunk

KEY = ACME_KEY.encode()
CUT = (ssl.SSLError, ConnectionResetError)


def assert_masked(text: str | bytes) -> None:
    assert len(text) == len(ACME_KEY)
    assert MARK not in str(text)


def test_fields_keep_their_order_and_a_key_stays_out_of_the_hpack_table(origin, proxy, token):
    sent = [("z", "1"), ("x-acme-key", token), ("a", "2"), ("z", "3"), ("te", "trailers")]
    stream = dial(proxy).request(path=f"/@a%2fb?key={token}", fields=sent)

    call = origin.accept().take()
    call.reply(fields=[("b", "1"), ("alt-svc", 'h3=":443"'), ("a", "2")])

    sent[1] = ("x-acme-key", ACME_KEY)
    assert call.blocks == [[*request_fields(path=f"/@a%2fb?key={ACME_KEY}"), *sent]]
    assert not any(field.indexable for field in call.blocks[0] if ACME_KEY in field[1])
    assert stream.response().fields == [(":status", "200"), ("b", "1"), ("a", "2")]


def test_the_fields_of_an_http1_connection_stay_behind(origin, proxy, upstream):
    hops = {"Connection": "X-Hop", "X-Hop": "1", "Keep-Alive": "5", "TE": "gzip", "X-Kept": "1"}
    proxy.tunnel(API).send_request("GET", "/", hops)
    assert origin.accept().take().blocks == [[*request_fields(), ("x-kept", "1")]]

    upstream.routes["/"] = lambda call: call.reply(b"", fields=[*hops.items(), ("Alt-Svc", "h3")])
    stream = dial(proxy, DOCS).open()
    stream.send_head(request_fields(host=DOCS), end=True)
    assert stream.response().fields[1:] == [("x-kept", "1"), ("content-length", "0")]


def test_cookie_crumbs_are_joined_for_http1_and_set_cookies_stay_apart(proxy, upstream):
    cookies = [("set-cookie", "a=1"), ("set-cookie", "b=2")]
    upstream.routes["/"] = lambda call: call.reply(fields=cookies)

    stream = dial(proxy).request(fields=[("cookie", "a=1"), ("x", "y"), ("cookie", "b=2")])

    assert stream.response().fields[1:3] == cookies
    assert upstream.last.fields == [("Host", API), ("cookie", "a=1; b=2"), ("x", "y")]


def test_space_around_an_upstreams_field_value_is_dropped_as_in_http1(origin, proxy):
    stream = dial(proxy).request()

    origin.accept().take().reply(fields=[("x-sloppy", " value ")])

    assert stream.response().fields == [(":status", "200"), ("x-sloppy", "value")]


def test_interim_responses_pieces_and_trailers_arrive_one_by_one_over_http2(origin, proxy):
    stream = dial(proxy).request("POST", end=False)
    call = origin.accept().take()
    call.begin(103, [("link", "</a>")])
    assert stream.head == {":status": "103", "link": "</a>"}
    call.begin()

    for piece in (b"data: one\n\n", b"2", b"three"):
        stream.write(piece)
        assert call.read(len(piece)) == piece
        call.write(piece)
        assert stream.read(len(piece)) == piece

    stream.send_head([("x-up", "1")], end=True)
    assert (call.whole(), call.blocks[1:]) == (b"", [[("x-up", "1")]])
    call.send_head([("x-down", "2")], end=True)
    assert (stream.whole(), stream.blocks[1:]) == (b"", [[(":status", "200")], [("x-down", "2")]])


def test_they_do_so_from_an_http2_client_to_an_http1_upstream(proxy, upstream):
    stream = dial(proxy).request("POST", "/held", [("expect", "100-continue")], end=False)
    call = upstream.take()
    call.send_head(100)
    assert stream.head == {":status": "100"}
    call.begin()
    up = call.stream.pieces(call.request)

    for piece in (b"data: one\n\n", b"2"):
        stream.write(piece)
        assert next(up) == piece
        call.write(piece)
        assert stream.read(len(piece)) == piece

    stream.send_head([("x-up", "1")], end=True)
    assert (list(up), call.request.trailers) == ([], [("x-up", "1")])
    call.end([("X-Down", "2")])
    assert (stream.whole(), stream.blocks[2:]) == (b"", [[("x-down", "2")]])


def test_they_do_so_from_an_http1_client_to_an_http2_upstream(origin, proxy):
    connection = proxy.tunnel(API)
    connection.send_request("POST", "/", {"Transfer-Encoding": "chunked"})
    call = origin.accept().take()
    call.begin(100)
    assert connection.response_head().status == 100
    call.begin()
    response = connection.response_head()
    down = connection.pieces(response)

    for piece in (b"data: one\n\n", b"2"):
        connection.send(format_chunk(piece))
        assert call.read(len(piece)) == piece
        call.write(piece)
        assert next(down) == piece

    connection.send(format_last_chunk([("X-Up", "1")]))
    assert (call.whole(), call.blocks[1:]) == (b"", [[("x-up", "1")]])
    call.send_head([("x-down", "2")], end=True)
    assert (list(down), response.trailers) == ([], [("x-down", "2")])


def test_answers_without_a_body_leave_an_http1_connection_in_step(origin, proxy):
    connection = proxy.tunnel(API)
    calls = None
    for status, fields in [(200, []), (204, []), (304, [("content-length", "9")]), (404, [])]:
        connection.send_request("GET", "/")
        calls = calls or origin.calls()
        next(calls).send_head([(":status", str(status)), *fields], end=True)

        response = connection.response_head()
        assert (response.status, response.header("Transfer-Encoding")) == (status, None)
        assert response.header("Content-Length") == {204: None, 304: "9"}.get(status, "0")


@pytest.mark.parametrize(
    "cut",
    [
        lambda call: call.reset(ErrorCodes.INTERNAL_ERROR),
        lambda call: call.reset(ErrorCodes.NO_ERROR),
        lambda call: call.reset(ErrorCodes.REFUSED_STREAM),
        lambda call: call.peer.close(),
    ],
    ids=["reset", "reset-without-error", "refused-too-late", "closed"],
)
def test_a_stream_that_the_upstream_cuts_never_looks_complete(origin, proxy, cut):
    stream, connection = dial(proxy).request(), proxy.tunnel(API)
    connection.send_request("GET", "/")
    server = origin.accept()
    calls = [server.take(), server.take()]
    for call in calls:
        call.begin()
        call.write(b"start")
    assert stream.read(5) == b"start"
    response = connection.response_head()

    for call in calls:
        cut(call)

    assert stream.failure() == ErrorCodes.INTERNAL_ERROR
    with pytest.raises(CUT):
        connection.read_body(response)


def test_an_http1_upstream_that_dies_fails_its_stream_alone_after_what_it_sent(proxy, upstream):
    client = dial(proxy)
    stream = client.request(path="/held")
    call = upstream.take()
    call.begin()
    call.write(b"start")

    call.drop()

    assert (stream.failure(), stream.body) == (ErrorCodes.INTERNAL_ERROR, b"start")
    assert client.request().response().status == 200


@pytest.mark.parametrize("leave", ["reset", "close"])
def test_a_client_that_leaves_cancels_its_upstream_stream(origin, proxy, leave):
    stream = dial(proxy).request("POST", end=False)
    stream.write(b"start")
    call = origin.accept().take()

    stream.reset() if leave == "reset" else stream.peer.close()

    assert call.failure() == ErrorCodes.CANCEL


def test_an_answer_that_comes_before_the_upload_ends_arrives_whole(origin, proxy):
    stream = dial(proxy).request("POST", end=False)
    call = origin.accept().take()

    call.reply(b"enough")
    call.reset(ErrorCodes.NO_ERROR)  # RFC 9113 §8.1
    stream.write(bytes(1 << 20), end=True)

    assert stream.whole() == b"enough"


def test_each_streams_authority_is_checked(proxy, upstream, token):
    client = dial(proxy)
    assert client.request(path="/first").response().status == 200

    for fields in (
        request_fields(host=DOCS),
        request_fields(host=DENIED),
        request_fields(host=f"{API}:8443"),
        [*request_fields(), ("host", DOCS)],
    ):
        stream = client.open()
        stream.send_head([*fields, ("authorization", f"Bearer {token}")], end=True)
        assert stream.response().refusal == (421, "host_mismatch")

    assert client.request(path="/last").response().status == 200
    assert [request.path for request in upstream.requests] == ["/first", "/last"]


def test_a_key_is_masked_in_heads_in_a_body_of_one_byte_frames_and_in_trailers(
    origin, egress, proxy
):
    stream = dial(proxy).request()
    call = origin.accept().take()

    call.begin(103, [("x-echo", ACME_KEY)])
    call.begin(200, [("x-echo", ACME_KEY)])
    for byte in b"<" + KEY + b">":
        call.write(bytes([byte]))
    call.send_head([("x-echo", ACME_KEY)], end=True)

    assert_masked(stream.whole()[1:-1])
    assert len(stream.blocks) == 3
    for block in stream.blocks:
        assert_masked(dict(block)["x-echo"])
    assert egress.audit(1)[0]["scrubbed"] is True


def test_a_compressed_body_arrives_as_it_was_unless_it_holds_a_key(origin, proxy):
    client = dial(proxy)
    clean, leaking = client.request(), client.request()
    calls, body = origin.calls(), gzip.compress(b"harmless")

    next(calls).reply(body, fields=[("content-encoding", "gzip")])
    next(calls).reply(gzip.compress(KEY), fields=[("content-encoding", "gzip")])

    assert clean.whole() == body
    client.until(lambda: leaking.ended or leaking.error)
    if leaking.ended:  # the head waits only a moment for the body
        assert leaking.response().refusal == (502, "response_withheld")
    else:
        assert leaking.body == b""


def test_the_end_of_a_grpc_message_cannot_be_placed_to_split_a_key(origin, proxy):
    stream = dial(proxy).request()
    call = origin.accept().take()
    first = b"\0" + (10).to_bytes(4, "big")
    call.begin(fields=[("grpc-encoding", "gzip")])

    call.write(first + KEY[:10])
    assert stream.read(9) == first + KEY[:4]
    call.write(KEY[10:], end=True)

    assert (stream.failure(), stream.body) == (ErrorCodes.INTERNAL_ERROR, b"")


def test_stop_sends_goaway_and_lets_the_open_streams_finish(origin, egress, proxy):
    idle, busy = dial(proxy), dial(proxy)
    first = idle.request()
    calls = origin.calls()
    next(calls).reply()
    first.whole()
    stream, call = busy.request(), next(calls)

    stop = egress.spawn("stop")
    assert idle.farewell() == busy.farewell() == ErrorCodes.NO_ERROR
    idle.wait_for_close()
    call.reply(b"finished")

    assert (busy.goaway.last_stream_id, stream.whole()) == (stream.id, b"finished")
    assert stop.wait() == 0
