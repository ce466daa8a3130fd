"""Well-formed traffic arrives as it was sent."""

import gzip

from harness.upstream import API, DOCS, PLAIN
from http1 import format_chunk, format_last_chunk
from provider import GREETING

CHUNKED = {"Transfer-Encoding": "chunked"}


def test_the_target_arrives_byte_for_byte(proxy, upstream):
    targets = ["/@acme%2fwidget", "//a/./b/../c", "/%7E%7e;v=1?", "/?a=%zz&b=[1]|{2}", "/a?b?c"]
    connection = proxy.tunnel(API)

    for target in targets:
        assert connection.get(target).status == 200, target

    assert [request.target for request in upstream.requests] == targets


def test_fields_keep_their_spelling_and_order_both_ways(proxy, upstream):
    sent = [("x-lower", "1"), ("hOsT", DOCS), ("X-Twice", "a"), ("X-Empty", ""), ("X-Twice", "é")]
    answered = [("set-cookie", "a=1"), ("X-UPPER", "2"), ("Set-Cookie", "b=2")]
    upstream.routes["/"] = lambda call: call.reply(status=418, fields=answered)

    response = proxy.get(f"https://{DOCS}/", sent)

    assert upstream.last.fields == sent
    assert response.status == 418
    assert response.fields == [*answered, ("Content-Length", str(len(GREETING)))]


def test_fields_that_belong_to_one_hop_stop_at_the_proxy(proxy, upstream):
    proxy.get(f"https://{DOCS}/", {"Connection": "X-Hop", "X-Hop": "1", "Keep-Alive": "timeout=5"})

    assert upstream.last.fields == [("Host", DOCS)]


def test_binary_and_compressed_bodies_arrive_byte_for_byte(proxy, upstream):
    upload = bytes(range(256)) * 1000
    download = gzip.compress(upload)

    def answer(call):
        call.read_body()
        call.reply(download, fields=[("Content-Encoding", "gzip")])

    upstream.routes["/"] = answer

    assert proxy.request("PUT", f"https://{API}/", body=upload).body == download
    assert upstream.last.body == upload


def test_trailers_arrive_both_ways(proxy, upstream):
    connection = proxy.tunnel(DOCS)
    connection.send_request("POST", "/held", CHUNKED)
    connection.send(format_chunk(b"up") + format_last_chunk([("X-Sum", "1")]))

    call = upstream.take()
    assert (call.read_body(), call.request.trailers) == (b"up", [("X-Sum", "1")])
    call.begin()
    call.write(b"down")
    call.end([("X-Sum", "2")])

    response = connection.response()
    assert (response.body, response.trailers) == (b"down", [("X-Sum", "2")])


def test_answers_without_a_body_leave_the_connection_usable(proxy, upstream):
    upstream.routes["/204"] = lambda call: call.send_head(204)
    upstream.routes["/304"] = lambda call: call.send_head(304, [("Content-Length", "9")])
    connection = proxy.tunnel(DOCS)

    assert connection.request("HEAD", "/").header("Content-Length") == str(len(GREETING))
    for status in (204, 304):
        connection.send_request("GET", f"/{status}")
        assert connection.response_head().status == status
    assert connection.get("/").body == GREETING
    assert upstream.connections == 1


def test_pipelined_requests_are_answered_in_order(proxy, upstream):
    upstream.routes["/"] = lambda call: call.reply(call.request.target.encode())
    connection = proxy.tunnel(DOCS)

    connection.send(b"".join(f"GET /{n} HTTP/1.1\r\nHost: {DOCS}\r\n\r\n".encode() for n in "123"))

    assert [connection.response().body for _ in "123"] == [b"/1", b"/2", b"/3"]


def test_a_request_may_arrive_one_byte_at_a_time(proxy, upstream):
    request = f"POST / HTTP/1.1\r\nHost: {DOCS}\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
    connection = proxy.tunnel(DOCS)

    for byte in request + format_chunk(b"slowly") + format_last_chunk():
        connection.send(bytes([byte]))

    assert connection.response().status == 200
    assert upstream.last.body == b"slowly"


def test_connection_close_is_honoured_with_a_clean_close(proxy):
    connection = proxy.tunnel(DOCS)

    assert connection.get("/", {"Connection": "close"}).body == GREETING
    assert connection.read_to_end() == b""


def test_an_http_1_0_client_gets_a_body_without_chunks(egress, plain_upstream):
    connection = egress.serve(allow=[PLAIN]).connect()
    connection.send(f"GET http://{PLAIN}/held HTTP/1.0\r\n\r\n".encode())

    call = plain_upstream.take()
    call.begin()
    call.write(b"old style")
    call.end()

    assert connection.response_head().header("Transfer-Encoding") is None
    assert connection.read_to_end() == b"old style"


def test_expect_continue_is_the_upstreams_to_answer(proxy, upstream):
    connection = proxy.tunnel(API)
    connection.send_request("PUT", "/held", {"Expect": "100-continue", "Content-Length": "4"})

    call = upstream.take()
    assert call.request.header("Expect") == "100-continue"
    call.send_head(100)
    assert connection.response_head().status == 100

    connection.send(b"data")
    assert call.read_body() == b"data"
    call.reply(status=201)
    assert connection.response().status == 201


def test_other_interim_answers_are_relayed_in_order(proxy, upstream):
    connection = proxy.tunnel(API)
    connection.send_request("GET", "/held")

    call = upstream.take()
    call.send_head(102)
    call.send_head(103, [("Link", "</a.css>")])
    call.reply()

    assert connection.response_head().status == 102
    assert connection.response_head().fields == [("Link", "</a.css>")]
    assert connection.response().body == GREETING


def test_a_final_answer_arrives_before_the_upload_ends(proxy, upstream):
    connection = proxy.tunnel(API)
    connection.send_request("PUT", "/held", {"Content-Length": str(10**9)})
    connection.send(b"the start")

    upstream.take().reply(b"too large", 413)

    response = connection.response()
    assert (response.status, response.body) == (413, b"too large")
    assert proxy.get(f"https://{API}/").status == 200
    assert upstream.last.connection == 2, "a connection that is owed a body must not be reused"


def test_a_refusal_reaches_a_client_that_uploads_before_it_reads(proxy):
    response = proxy.request("POST", "https://acme.test/", body=bytes(4 << 20))

    assert response.refusal == (403, "host_not_allowed")
