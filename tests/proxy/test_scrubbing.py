"""A key that an upstream echoes does not reach the client, and all else arrives as it was sent."""

import gzip
import ssl
import zlib
from urllib.parse import quote

import pytest

from harness.egress import ACME
from harness.http2 import dial
from harness.keys import ACME_KEY, MARK, OPENROUTER_KEY, basic, bearer, make_key, masked
from harness.upstream import API, DOCS
from http1 import format_chunk, format_head

CHUNKED = ("Transfer-Encoding", "chunked")
GZIP = ("Content-Encoding", "gzip")
LEAK = f'{{"error": "Incorrect key: {ACME_KEY}"}}'.encode()


def ask(proxy, upstream, host=API):
    """A request that is under way: its connection, and the call for the test to answer."""
    connection = proxy.tunnel(host)
    connection.send_request("GET", "/held")
    return connection, upstream.take()


def test_a_key_is_masked_in_every_part_of_a_response(egress, proxy, upstream):
    connection, call = ask(proxy, upstream)

    call.send_head(103, [("Link", f"</{ACME_KEY}>")])
    fields = [("X-Seen", f"Bearer {ACME_KEY}"), (f"X-{ACME_KEY}", "1"), CHUNKED]
    call.stream.send(format_head(f"HTTP/1.1 401 Bad {ACME_KEY}", fields))
    for byte in LEAK:
        call.write(bytes([byte]))
    call.end([("X-Last", ACME_KEY)])

    mask = masked(ACME_KEY)
    assert connection.response_head().header("Link") == f"</{mask}>"
    response = connection.response()
    assert response.start_line == f"HTTP/1.1 401 Bad {mask}"
    assert response.fields[:2] == [("X-Seen", f"Bearer {mask}"), (f"X-{mask}", "1")]
    assert response.body.decode() == f'{{"error": "Incorrect key: {mask}"}}'
    assert response.trailers == [("X-Last", mask)]
    assert egress.audit(1)[0].items() >= {"scrubbed": True, "complete": True}.items()


def test_the_audit_record_marks_each_response_that_held_a_key(egress, proxy, upstream):
    upstream.routes["/head"] = lambda call: call.reply(fields=[("X-Seen", ACME_KEY)])
    upstream.routes["/body"] = lambda call: call.reply(LEAK)
    upstream.routes["/trailer"] = lambda call: (call.begin(), call.end([("X-Seen", ACME_KEY)]))
    connection = proxy.tunnel(API)

    for path in ("/head", "/body", "/trailer", "/clean"):
        assert MARK not in str(connection.get(path))

    assert [record["scrubbed"] for record in egress.audit(4)] == [True, True, True, False]


def test_a_providers_public_prefix_stays_readable(proxy, upstream):
    upstream.routes["/"] = lambda call: call.reply(upstream.last_key.encode())

    response = proxy.get("https://openrouter.ai/", bearer(proxy.tokens["OPENROUTER_API_KEY"]))

    assert response.body.decode() == masked(OPENROUTER_KEY, len("sk-or-v1-"))


def test_every_form_in_which_we_send_a_key_is_masked(egress, upstream):
    key = 'acme/+"\\=' + make_key("odd")
    (egress.home / "acme.key").write_text(key)
    source = {"file": str(egress.home / "acme.key")}
    places = ACME["in"] | {"body": ["key"], "path": "/bot{}/"}
    proxy = egress.serve({}, credentials={"ACME_KEY": ACME | {"in": places, "source": source}})
    token = proxy.tokens["ACME_KEY"]
    upstream.routes["/"] = lambda call: call.reply(
        f"{call.request.target} {call.request.header('Authorization')} ".encode() + call.read_body()
    )

    for user in ("me", "git", "user"):
        headers = {"Authorization": basic(user, token), "Content-Type": "application/json"}
        url, body = f"https://{API}/bot{token}/?key={token}", f'{{"key":"{token}"}}'.encode()
        echo = proxy.request("POST", url, headers, body).body.decode()

        assert upstream.last.target.endswith(quote(key, safe=""))
        assert MARK not in echo
        assert basic(user, key)[-24:-4] not in echo
        assert echo.count("*" * 40) == 4


def test_an_ordinary_stream_is_not_delayed_and_only_a_possible_key_waits(proxy, upstream):
    connection, call = ask(proxy, upstream, "openrouter.ai")
    call.begin()
    pieces = connection.pieces(connection.response_head())

    for text in (b"data: a task-list\n\n", b"no line end", b"s", b"k-or", b"-v1-"):
        call.write(text)
        assert next(pieces) == text

    call.write(b" sk-or-v1-guess")
    assert next(pieces) == b" sk-or-v1-"
    call.write(b"!")
    assert next(pieces) == b"guess!"

    call.write(b"sk-or-v1-last")
    call.end()
    assert b"".join(pieces) == b"sk-or-v1-last"


def test_the_start_of_a_key_is_not_passed_on_when_the_upstream_dies(proxy, upstream):
    connection, call = ask(proxy, upstream)
    call.begin()
    pieces = connection.pieces(connection.response_head())

    call.write(ACME_KEY[:-1].encode())
    assert next(pieces) == ACME_KEY[:4].encode()
    call.drop()

    with pytest.raises((ssl.SSLError, ConnectionResetError)):
        next(pieces)


def test_only_a_credentials_hosts_are_asked_for_fewer_codings(proxy, upstream):
    for host, offered, asked in [
        (API, "gzip, deflate, br, zstd", "gzip, deflate"),
        (API, "br;q=1.0,gzip;q=0.5,*", "gzip;q=0.5"),
        (API, "br", "identity"),
        (API, "deflate ,  GZIP", "deflate ,  GZIP"),
        (DOCS, "gzip, br", "gzip, br"),
    ]:
        proxy.get(f"https://{host}/", {"Accept-Encoding": offered})
        assert upstream.last.header("Accept-Encoding") == asked


def test_a_clean_compressed_body_arrives_byte_for_byte(proxy, upstream):
    text = b"".join(b"%d sk-or-v1-%d\n" % (number, number) for number in range(50_000))

    for host, coding, body in [
        ("openrouter.ai", "gzip", gzip.compress(text)),
        ("openrouter.ai", "gzip", gzip.compress(text) + gzip.compress(b"a second member")),
        ("openrouter.ai", "deflate", zlib.compress(text)),
        ("openrouter.ai", "br", b""),
        (DOCS, "br", b"nothing here is looked at"),
    ]:
        fields = [("Content-Encoding", coding)]
        upstream.routes["/"] = lambda call, body=body, fields=fields: call.reply(body, 200, fields)
        response = proxy.get(f"https://{host}/")
        assert (response.header("Content-Encoding"), response.body) == (coding, body)


def test_a_compressed_body_with_a_key_or_that_cannot_be_read_is_withheld(egress, proxy, upstream):
    cases = [
        ("gzip", gzip.compress(LEAK)),
        ("deflate", zlib.compress(LEAK)),
        ("gzip", b"\x1f\x8b\x08\x08\0\0\0\0\0\3" + LEAK + b"\0" + gzip.compress(b"")[10:]),
        ("gzip", b"\x1f\x8b damaged"),
        ("gzip, gzip", gzip.compress(gzip.compress(LEAK))),
        ("br", LEAK),
    ]
    for coding, body in cases:
        connection, call = ask(proxy, upstream)
        fields = [("Content-Encoding", coding), ("Content-Length", str(len(body)))]
        call.stream.send(format_head("HTTP/1.1 200 OK", fields) + body)

        assert connection.response().refusal == (502, "response_withheld"), coding

    assert [record["scrubbed"] for record in egress.audit(6)] == [True] * 3 + [False] * 3


def test_a_compressed_stream_flows_until_a_key_and_is_cut_before_it(egress, proxy, upstream):
    connection, call = ask(proxy, upstream)
    call.send_head(200, [GZIP, CHUNKED])
    pieces = connection.pieces(connection.response_head())
    compressor = zlib.compressobj(wbits=31)

    def write(text: bytes) -> bytes:
        data = compressor.compress(text) + compressor.flush(zlib.Z_SYNC_FLUSH)
        call.write(data)
        return data

    for event in (b"data: one\n\n", b"data: two\n\n"):
        sent = write(event)
        assert next(pieces) == sent
    write(ACME_KEY[:30].encode())
    write(ACME_KEY[30:].encode())

    with pytest.raises((ssl.SSLError, ConnectionResetError)):
        next(pieces)
    expected = {"code": "response_withheld", "scrubbed": True, "complete": False}
    assert egress.audit(1)[0].items() >= expected.items()


@pytest.mark.parametrize("fault", ["key", "damage", "chunk"])
def test_what_comes_before_a_fault_in_the_same_read_is_delivered(proxy, upstream, fault):
    connection, call = ask(proxy, upstream)
    call.send_head(200, [GZIP, CHUNKED])
    response, compressor = connection.response_head(), zlib.compressobj(wbits=31)
    event = compressor.compress(b"data: one\n\n") + compressor.flush(zlib.Z_SYNC_FLUSH)

    call.stream.send(
        {
            "key": format_chunk(event + compressor.compress(LEAK) + compressor.flush()),
            "damage": format_chunk(event + b"\xff" * 9),
            "chunk": format_chunk(event) + b"no size\r\n",
        }[fault]
    )

    assert connection.read_until_cut(response) == event


@pytest.mark.parametrize("size", [5, 40_000])
@pytest.mark.parametrize("fault", ["key", "flag"])
def test_grpc_messages_before_a_faulty_one_are_delivered(origin, proxy, fault, size):
    def message(flag: int, payload: bytes) -> bytes:
        return bytes([flag]) + len(payload).to_bytes(4, "big") + payload

    stream, call = dial(proxy).request(), next(origin.calls())
    clean = message(0, bytes(size)) + message(1, gzip.compress(b"fine"))

    call.begin(fields=[("grpc-encoding", "gzip")])
    call.write(clean + (message(1, gzip.compress(LEAK)) if fault == "key" else message(2, b"?")))

    stream.failure()
    assert stream.body == clean
