"""WebSocket between the `websockets` package's client and server, and from the OpenAI SDK."""

import json
import os
import ssl
import subprocess
import sys

import pytest
from websockets.exceptions import ConnectionClosed, ConnectionClosedError, InvalidStatus

from harness.egress import ACME
from harness.keys import ACME_KEY, FOREIGN_KEY, bearer, make_key
from harness.upstream import API, DOCS
from harness.waiting import PATIENCE

MASKED = ACME_KEY[:4].ljust(len(ACME_KEY), "*")
HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
    "Sec-WebSocket-Version": "13",
}
SWITCH = [("Connection", "Upgrade"), ("Upgrade", "websocket")]

REALTIME_CLIENT = """
import openai
with openai.OpenAI().realtime.connect(model="m") as connection:
    connection.response.create()
    print(connection.recv().delta)
"""


@pytest.fixture
def pair(accepted, proxy, token, dial):
    return dial(proxy, additional_headers=bearer(token)), accepted()


def test_the_token_is_swapped_in_a_header_and_in_the_query(accepted, proxy, token, dial):
    dial(proxy, f"wss://{API}/live?a=1&key={token}", additional_headers=bearer(token))

    request = accepted().request
    assert request.path == f"/live?a=1&key={ACME_KEY}"
    assert request.headers["Authorization"] == f"Bearer {ACME_KEY}"


@pytest.mark.parametrize("offer", [["chat", "key.{}"], ["key.{}", "chat"]], ids=["other", "it"])
def test_the_token_is_swapped_in_a_subprotocol_whichever_the_server_picks(
    accepted, egress, dial, offer
):
    proxy = egress.serve(credentials={"ACME_KEY": ACME | {"in": {"subprotocol": "key.{}"}}})
    offered = [item.format(proxy.tokens["ACME_KEY"]) for item in offer]

    client = dial(proxy, subprotocols=offered)

    seen = accepted().request.headers["Sec-WebSocket-Protocol"]
    assert seen == ", ".join(offer).format(ACME_KEY)
    assert client.subprotocol == offered[0]
    with pytest.raises(InvalidStatus, match="403"):
        dial(proxy, subprotocols=[f"key.{FOREIGN_KEY}"])


def test_small_large_and_fragmented_messages_pass_both_ways(pair):
    large = os.urandom(8 << 20)

    for sender, receiver in (pair, pair[::-1]):
        for message in ("", "héllo", bytes(126), bytes(65536), large):
            sender.send(message)
            assert receiver.recv(PATIENCE) == message
        sender.send(["one", "", "two"])
        assert list(receiver.recv_streaming())[:3] == ["one", "", "two"]
        assert sender.ping().wait(PATIENCE)


@pytest.mark.parametrize("closer", [0, 1], ids=["client", "server"])
def test_a_close_is_passed_on_with_its_code_and_reason(egress, pair, closer):
    pair[closer].close(4001, "enough")

    with pytest.raises(ConnectionClosed) as closed:
        pair[1 - closer].recv(PATIENCE)

    assert (closed.value.rcvd.code, closed.value.rcvd.reason) == (4001, "enough")
    assert pair[closer].close_code == 4001
    (record,) = egress.audit(1)
    assert (record["status"], record["credential"]) == (101, "ACME_KEY")


@pytest.mark.parametrize("dier", [0, 1], ids=["client", "server"])
def test_a_side_that_dies_is_an_abnormal_end_for_the_other(pair, dier):
    pair[dier].close_socket()

    with pytest.raises(ConnectionClosedError) as closed:
        pair[1 - dier].recv(PATIENCE)

    assert closed.value.rcvd is None


def test_revoking_a_token_cuts_its_websocket_and_no_other(egress, pair, accepted, proxy, dial):
    minted = json.loads(egress("token", "mint", "ci", "--json").stdout)
    doomed = dial(proxy, additional_headers=bearer(minted["ACME_KEY"])), accepted()

    egress("token", "revoke", "ci")

    for side in doomed:
        with pytest.raises(ConnectionClosedError):
            side.recv(PATIENCE)
    pair[0].send("more")
    assert pair[1].recv(PATIENCE) == "more"


@pytest.mark.parametrize(("host", "compressed"), [(API, False), (DOCS, True)])
def test_compression_is_dropped_on_a_credentials_host_only(accepted, proxy, dial, host, compressed):
    client, server = dial(proxy, f"wss://{host}/", compression="deflate"), accepted()

    server.send("text " * 100)

    assert client.recv(PATIENCE) == "text " * 100
    assert ("Sec-WebSocket-Extensions" in server.request.headers) == compressed
    assert bool(client.protocol.extensions) == compressed


def test_a_key_is_masked_across_fragments_and_pings_and_in_a_close(egress, pair):
    client, server = pair

    def interrupted(pieces):
        for piece in pieces:
            yield piece
            server.ping()

    for cut in range(len(ACME_KEY) + 1):
        server.send(interrupted([ACME_KEY[:cut], ACME_KEY[cut:]]))
        assert client.recv(PATIENCE) == MASKED
    server.send(interrupted(f"<{ACME_KEY}>"))
    assert client.recv(PATIENCE) == f"<{MASKED}>"
    server.close(4001, ACME_KEY)

    with pytest.raises(ConnectionClosed) as closed:
        client.recv(PATIENCE)
    assert closed.value.rcvd.reason == MASKED
    assert egress.audit(1)[0]["scrubbed"] is True


def test_a_message_that_ends_as_a_key_begins_is_not_held_back(pair):
    client, server = pair

    server.send(ACME_KEY[:8])

    assert client.recv(PATIENCE) == ACME_KEY[:8]


def test_a_session_ticket_waits_for_the_first_answer_so_as_not_to_hang_a_threaded_client(proxy):
    connection = proxy.tunnel(API)
    proxy.get(f"https://{API}/")  # so the worker is past the end of that handshake

    connection.socket.setblocking(False)
    with pytest.raises(ssl.SSLWantReadError):
        connection.socket.recv(1)
    assert not connection.socket.session.has_ticket

    connection.socket.settimeout(PATIENCE)
    connection.get("/")
    assert connection.socket.session.has_ticket


def switch(proxy, upstream, fields=SWITCH):
    connection = proxy.tunnel(API)
    connection.send_request("GET", "/held", HANDSHAKE)
    call = upstream.take()
    call.send_head(101, fields)
    return connection, call


def test_a_key_in_a_ping_is_masked(proxy, upstream):
    connection, call = switch(proxy, upstream)
    header = bytes([0x89, len(ACME_KEY)])

    call.stream.send(header + ACME_KEY.encode())
    call.close_cleanly()

    assert connection.response_head().status == 101
    assert connection.read_to_end() == header + MASKED.encode()


@pytest.mark.parametrize("before", [b"", b"\x81\x02hi\x89\x00"], ids=["alone", "after others"])
@pytest.mark.parametrize("start", [b"\xc1\x05", b"\x81\x85\0\0\0\0"], ids=["compressed", "masked"])
def test_a_frame_that_cannot_be_checked_is_not_passed_on(egress, proxy, upstream, start, before):
    connection, call = switch(proxy, upstream)
    assert connection.response_head().status == 101

    call.stream.send(before + start + b"hello")

    if before:
        assert connection.socket.recv(100) == before
    with pytest.raises(OSError, match=r"EOF|reset"):
        connection.socket.recv(1)
    assert egress.audit(1)[0]["code"] == "response_withheld"


def test_compression_that_was_not_offered_is_withheld(proxy, upstream):
    extension = ("Sec-WebSocket-Extensions", "permessage-deflate")

    connection, _ = switch(proxy, upstream, [*SWITCH, extension])

    assert connection.response().refusal == (502, "response_withheld")


def test_after_a_refused_upgrade_the_connection_is_still_judged_as_http(proxy, upstream):
    upstream.routes["/live"] = lambda call: call.reply(f"no: {ACME_KEY}".encode(), 401)
    connection = proxy.tunnel(API)

    refused = connection.get("/live", HANDSHAKE)

    assert (refused.status, refused.body) == (401, f"no: {MASKED}".encode())
    assert connection.get("/", bearer(FOREIGN_KEY)).refusal == (403, "foreign_credential")
    assert len(upstream.requests) == 1


def test_a_read_only_rule_refuses_a_websocket(egress, upstream):
    proxy = egress.serve(allow=[{"host": DOCS, "methods": ["GET", "HEAD"]}])

    response = proxy.get(f"https://{DOCS}/", HANDSHAKE)

    assert response.refusal == (403, "rule_not_matched")
    assert "WebSocket" in response.error["message"]
    assert upstream.requests == []


def test_the_openai_sdks_realtime_client_needs_only_the_environment(accepted, egress):
    key = make_key("openai", "sk-proj-")
    egress.serve({"OPENAI_API_KEY": key}, credentials={"OPENAI_API_KEY": None})
    command = [sys.executable, "-c", REALTIME_CLIENT]

    with subprocess.Popen(command, env=egress.client_environment(), stdout=subprocess.PIPE) as sdk:
        try:
            server = accepted()
            assert json.loads(server.recv(PATIENCE))["type"] == "response.create"
            server.send(json.dumps({"type": "response.output_text.delta", "delta": "Hello"}))
            assert sdk.communicate(timeout=PATIENCE)[0] == b"Hello\n"
        finally:
            sdk.kill()

    assert server.request.headers["Authorization"] == f"Bearer {key}"
