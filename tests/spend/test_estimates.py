"""What a response costs under a budget when its final usage never comes."""

import json
from contextlib import suppress

import pytest

from harness.billing import JSON, MODEL, event, metered, mint
from harness.keys import bearer
from harness.upstream import API

RESPONSES, MESSAGES = "/v1/responses", "/v1/messages"
CREATED = {"type": "response.created"}
STARTED = {"type": "message_start", "message": {"usage": {"input_tokens": 10, "output_tokens": 1}}}
SEARCHES = {"stream": True, "tools": [{"type": "web_search"}]}


@pytest.fixture
def limits():
    return {}


@pytest.fixture
def begin(egress, upstream, limits):
    """Gives the client, and the call that the upstream holds after these events."""
    proxy = egress.serve(**metered(), limits=limits)
    fields = bearer(mint(egress, "ada", "--budget", "100")) | JSON

    def with_events(path: str, request: dict, *events: dict):
        upstream.hold(path)
        client = proxy.tunnel(API)
        client.send_request("POST", path, fields, json.dumps({"model": MODEL} | request).encode())
        held = upstream.take()
        held.read_body()
        if events:
            held.begin()
            held.write(b"".join(map(event, events)))
            next(client.pieces(client.response_head()))
        return client, held

    return with_events


def test_a_cut_stream_does_not_pay_for_a_server_tool_that_it_never_called(begin, egress):
    client, _ = begin(RESPONSES, SEARCHES, CREATED)

    client.close()

    assert egress.audit(1)[0]["input_tokens"] < 3000


@pytest.mark.parametrize(
    ("path", "first", "call"),
    [
        (
            RESPONSES,
            CREATED,
            {"type": "response.output_item.added", "item": {"type": "web_search_call"}},
        ),
        (
            MESSAGES,
            STARTED,
            {"type": "content_block_start", "content_block": {"type": "server_tool_use"}},
        ),
    ],
)
def test_a_cut_stream_pays_for_what_its_server_tools_read(begin, egress, path, first, call):
    client, _ = begin(path, SEARCHES, first, call, call, call)

    client.close()

    assert 100_000 < egress.audit(1)[0]["input_tokens"] < 200_000


def test_a_whole_response_that_we_stop_waiting_for_costs_its_cap(begin, egress):
    begin(MESSAGES, {"max_tokens": 50_000})

    egress("token", "revoke", "ada")

    assert egress.audit(1)[0]["output_tokens"] == 50_000


def test_a_stream_that_ends_in_an_error_pays_for_what_it_wrote(begin, egress):
    delta = {"type": "content_block_delta", "delta": {"text": "a" * 5000}}
    _, held = begin(MESSAGES, {"stream": True}, STARTED, delta, {"type": "error"})

    held.end()

    [record] = egress.audit(1)
    assert record["output_tokens"] >= 5000
    assert record["estimated"]


def test_a_url_among_a_tools_arguments_is_not_taken_for_a_document(begin, egress):
    call = {"type": "tool_use", "input": {"url": "https://docs.acme.test/"}}
    client, _ = begin(MESSAGES, {"stream": True, "messages": [{"content": [call]}]})

    client.close()

    assert egress.audit(1)[0]["input_tokens"] < 3000


@pytest.mark.parametrize("limits", [{"silence_timeout": "1s"}])
def test_a_stream_that_its_client_holds_back_costs_its_worst_case(begin, egress):
    _, held = begin(MESSAGES, SEARCHES | {"max_tokens": 50_000}, STARTED)

    with suppress(OSError):
        for _ in range(1000):
            held.write(b":" * 100_000 + b"\n\n")

    [record] = egress.audit(1)
    assert (record["input_tokens"], record["output_tokens"]) == (1_000_000, 50_000)
