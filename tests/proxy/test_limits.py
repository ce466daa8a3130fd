"""No client or upstream can hold unlimited memory, descriptors or time."""

import resource
import socket
import ssl

import pytest

from harness.upstream import API, DOCS
from harness.waiting import wait_for
from provider import GREETING


def is_closed_by_proxy(connection) -> bool:
    try:
        connection.read_to_end()
    except OSError as error:
        return not isinstance(error, TimeoutError)
    return True


def test_oversized_heads_are_refused(proxy, upstream):
    url = f"https://{DOCS}/"
    many_fields = [(f"X-{number}", "1") for number in range(201)]

    assert proxy.get(url + "a" * (16 << 10)).refusal == (414, "target_too_long")
    assert proxy.get(url, {"X-Large": "a" * (64 << 10)}).refusal == (431, "head_too_large")
    assert proxy.get(url, many_fields).refusal == (431, "head_too_large")
    assert upstream.connections == 0


def test_a_head_just_within_the_limits_passes(proxy, upstream):
    target = "/" + "a" * 16_000
    fields = [(f"X-{number}", "b" * 200) for number in range(199)]

    assert proxy.get(f"https://{DOCS}{target}", fields).status == 200
    assert (upstream.last.target, upstream.last.fields[1:]) == (target, fields)


def test_the_size_of_a_head_can_be_configured(egress):
    proxy = egress.serve(limits={"head_bytes": "4KiB"})

    assert proxy.get(f"https://{DOCS}/", {"X-A": "a" * 3000}).status == 200
    assert proxy.get(f"https://{DOCS}/", {"X-A": "a" * 5000}).refusal == (431, "head_too_large")


def test_clients_that_never_finish_a_head_are_closed_but_a_slow_answer_is_awaited(egress, upstream):
    proxy = egress.serve(limits={"head_timeout": "1s"})
    patient = proxy.tunnel(API)
    patient.send_request("GET", "/held")
    call = upstream.take()

    silent, no_handshake, half_closed = proxy.connect(), proxy.connect(), proxy.connect()
    for connection in (no_handshake, half_closed):
        connection.send_request("CONNECT", f"{API}:443", {"Host": f"{API}:443"})
    half_closed.socket.shutdown(socket.SHUT_WR)
    half_a_head = proxy.tunnel(API)
    half_a_head.send(b"GET / HTTP/1.1\r\nHo")

    assert all(map(is_closed_by_proxy, [silent, no_handshake, half_closed, half_a_head]))
    call.reply()
    assert patient.response().body == GREETING


def test_a_model_that_thinks_for_ten_minutes_is_waited_for(egress, upstream, clock):
    egress.environment |= clock.environment
    proxy = egress.serve()
    patient = proxy.tunnel(API)
    patient.send_request("POST", "/held", body=b"think")
    call = upstream.take()
    idle = proxy.tunnel(DOCS)

    clock.shift(10 * 60)
    proxy.connect()  # wakes the worker, to find that time has passed

    assert is_closed_by_proxy(idle)
    call.reply()
    assert patient.response().body == GREETING


def test_an_upstream_that_stays_silent_is_504_and_is_closed(egress, upstream):
    response = egress.serve(limits={"silence_timeout": "1s"}).get(f"https://{API}/held")

    assert response.refusal == (504, "upstream_timeout")
    assert is_closed_by_proxy(upstream.take().stream)


def test_a_stream_that_falls_silent_is_cut(egress, upstream):
    upstream.routes["/"] = lambda call: call.begin()
    connection = egress.serve(limits={"silence_timeout": "1s"}).tunnel(API)

    with pytest.raises((ssl.SSLError, ConnectionResetError)):
        connection.get("/")


def test_a_client_that_stops_reading_loses_its_upstream(egress, upstream):
    connection = egress.serve(limits={"silence_timeout": "1s"}).tunnel(API)
    connection.send_request("GET", "/held")
    call = upstream.take()
    call.begin()

    with pytest.raises((ssl.SSLError, ConnectionError)):
        call.write(bytes(64 << 20))


def test_connections_beyond_the_limit_are_turned_away_until_others_close(egress):
    proxy = egress.serve(limits={"connections": 2})
    admitted = [proxy.tunnel(DOCS) for _ in range(2 * 8)]  # the shared listener has 8 times as many

    def get():
        return proxy.connect(DOCS).get(f"https://{DOCS}/")

    assert get().refusal == (503, "overloaded")

    for connection in admitted:
        connection.close()
    assert wait_for("a free place", lambda: get().status == 200)


def test_accepting_recovers_after_descriptors_run_out(egress):
    proxy = egress.serve(limits={"head_timeout": "1s"})
    (worker,) = egress.status()["workers"]
    resource.prlimit(worker, resource.RLIMIT_NOFILE, (48, 48))

    pile = [proxy.connect() for _ in range(60)]

    assert all(map(is_closed_by_proxy, pile))
    assert proxy.get(f"https://{DOCS}/").body == GREETING
    assert egress.status()["workers"] == [worker]
