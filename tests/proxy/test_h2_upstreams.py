"""A shared HTTP/2 connection to an upstream: what is sent again, and what one stream's trouble
does to the others."""

import pytest
from h2.errors import ErrorCodes
from hyperframe import frame as frames

from harness.http2 import WINDOW, dial
from harness.keys import ACME_KEY

BROKEN = (502, "upstream_protocol")


@pytest.fixture
def client(origin, proxy):
    return dial(proxy)


@pytest.fixture
def server(origin, client):
    """A connection that has carried one exchange."""
    stream = client.request()
    connection = origin.accept()
    connection.take().reply()
    stream.whole()
    return connection


def assert_still_serves(client, server) -> None:
    stream = client.request(path="/next")
    call = server.take()
    call.reply(b"next")
    assert (call.head[":path"], stream.whole()) == ("/next", b"next")


def test_a_refused_post_is_sent_again_whole(client, server, token):
    stream = client.request("POST", fields=[("x-acme-key", token)], end=False)
    stream.write(b"body")
    stream.send_head([("x-sum", "1")], end=True)
    first = server.take()
    first.whole()

    first.reset(ErrorCodes.REFUSED_STREAM)

    second = server.take()
    assert (second.whole(), second.blocks) == (b"body", first.blocks)
    assert second.head["x-acme-key"] == ACME_KEY
    second.reply(b"once")
    assert stream.whole() == b"once"


def test_a_request_that_is_always_refused_is_given_up(client, server):
    stream = client.request()

    for _ in range(4):
        server.take().reset(ErrorCodes.REFUSED_STREAM)

    assert stream.response().refusal == BROKEN
    assert_still_serves(client, server)


def test_a_refused_body_that_was_too_large_to_keep_is_not_sent_in_part(client, server):
    stream = client.post(bytes(100_000))
    call = server.take()
    call.whole()

    call.reset(ErrorCodes.REFUSED_STREAM)

    assert "Try again" in stream.response().error["message"]
    assert_still_serves(client, server)


def test_a_request_that_was_reset_is_not_sent_again(client, server):
    stream = client.post(b"body")

    server.take().reset(ErrorCodes.INTERNAL_ERROR)

    assert "may have acted" in stream.response().error["message"]
    assert_still_serves(client, server)


def test_after_goaway_only_the_streams_beyond_it_move_to_a_new_connection(origin, client, server):
    accepted, turned_away = client.post(b"1"), client.post(b"2")
    first, _ = server.take(), server.take()

    server.go_away(last=first.id)

    successor = origin.accept()
    second = successor.take()
    second.reply(second.whole())
    first.reply(first.whole())
    assert (accepted.whole(), turned_away.whole()) == (b"1", b"2")
    server.wait_for_close()
    assert_still_serves(client, successor)


def test_when_a_used_connection_is_lost_a_get_is_sent_again_and_a_post_is_not(
    origin, client, server
):
    post, get = client.post(b"body"), client.request(path="/get")
    server.take(), server.take()

    server.close()

    successor = origin.accept()
    call = successor.take()
    call.reply(b"again")
    assert (call.head[":path"], get.whole()) == ("/get", b"again")
    assert post.response().refusal == BROKEN
    assert_still_serves(client, successor)


def test_a_connection_that_has_gone_silent_gets_no_more_requests(origin, client, server):
    abandoned = client.request()
    client.sync()
    abandoned.reset()  # as a client's own timeout would; `server` reads and says nothing
    client.sync()

    stream = client.post(b"retry")

    call = origin.accept().take()
    call.reply(call.whole())
    assert stream.whole() == b"retry"


def test_a_connection_that_was_only_slow_to_answer_stays_in_use(origin, client, server):
    abandoned, call = client.request(), server.take()
    abandoned.reset()
    acknowledged = server.counts[frames.SettingsFrame]
    server.until(lambda: call.error and server.counts[frames.SettingsFrame] > acknowledged)

    assert_still_serves(client, server)
    assert origin.peers == [server]


def test_small_frames_in_flight_for_a_cancelled_stream_harm_no_other(client, server):
    cancelled, other = client.request(), client.request()
    late, call = server.take(), server.take()
    cancelled.reset()
    server.until(lambda: late.error)

    late.begin()
    server.send(*[frames.DataFrame(late.id, b"data: word\n\n")] * 5000)
    call.reply(b"unharmed")

    assert other.whole() == b"unharmed"


@pytest.mark.parametrize(
    "head",
    [
        [("x", "no status")],
        [(":status", "101")],
        [(":status", "200"), ("x", "a\r\nset-cookie: b")],
        [(":status", "200"), ("connection", "close")],
        [(":status", "200"), ("content-length", "5")],
        [(":status", "200"), *[("x", "y" * 4000)] * 20],
        [(":status", "200"), *[("x", "y" * 4000)] * 2000],
    ],
    ids=["no-status", "101", "crlf", "connection", "short", "large", "hpack-bomb"],
)
def test_a_malformed_response_fails_its_own_exchange_only(client, server, head):
    stream = client.request()

    server.take().send_head(head, end=True)

    assert stream.response().refusal == BROKEN
    assert_still_serves(client, server)


@pytest.mark.parametrize("body", [b"shor", b"too long"])
def test_a_body_that_belies_its_length_never_looks_complete(client, server, body):
    stream = client.request()

    server.take().reply(body, fields=[("content-length", "5")])

    assert stream.failure() == ErrorCodes.INTERNAL_ERROR
    assert_still_serves(client, server)


def test_an_upstream_that_floods_is_dropped(client, server):
    stream = client.post(b"body")
    server.take()

    server.flood([frames.PriorityFrame(99)] * 3000)

    assert stream.response().refusal == BROKEN


def test_an_upload_that_an_upstream_never_takes_does_not_pin_its_connection(origin, client):
    origin.settings[WINDOW] = 0
    stream = client.request("POST", end=False)
    call = origin.accept().take()
    call.peer.sync()
    stream.write(b"never taken", end=True)
    client.sync()

    call.send_head([(":status", "200")], end=True)

    assert stream.response().status == 200
    stream = client.request()
    origin.accept().take().reply(b"anew")
    assert stream.whole() == b"anew"
