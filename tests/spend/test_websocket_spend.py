"""The Responses API over its WebSocket, on which each message asks for a response."""

import json

import pytest
from websockets.exceptions import ConnectionClosed

from harness.billing import INPUT_TOKENS, MODEL, cost_of, metered, mint, spend
from harness.keys import bearer
from harness.upstream import API
from harness.waiting import PATIENCE

CREATE = json.dumps({"type": "response.create", "model": MODEL, "max_output_tokens": 3000})


@pytest.fixture
def connect(accepted, egress, dial):
    proxy = egress.serve(**metered())

    def with_flags(*flags):
        fields = bearer(mint(egress, "ada", *flags))
        return dial(proxy, f"wss://{API}/v1/responses", additional_headers=fields), accepted()

    return with_flags


def respond(client, server, output_tokens: int = 3000) -> None:
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": output_tokens}
    done = {"type": "response.completed", "response": {"model": MODEL, "usage": usage}}
    for event in map(json.dumps, [{"type": "response.created"}, done]):
        server.send([event[:9], event[9:]])
        assert client.recv(PATIENCE) == event


def test_each_response_is_counted_while_the_connection_lasts(connect, egress):
    client, server = connect()

    for _ in range(2):
        client.send(CREATE)
        assert server.recv(PATIENCE) == CREATE
        respond(client, server)

    assert spend(egress)["usd"] == 2 * cost_of(3000)
    client.close()
    assert egress.audit(1)[0]["output_tokens"] == 6000


def test_messages_go_one_at_a_time_until_the_budget_is_spent(connect, egress):
    client, server = connect("--budget", "0.5")
    for _ in range(3):
        client.send([CREATE[:20], CREATE[20:]])

    for _ in range(2):
        assert server.recv(PATIENCE) == CREATE
        with pytest.raises(TimeoutError):
            server.recv(0.1)
        respond(client, server)

    assert json.loads(client.recv(PATIENCE))["error"]["code"] == "budget_exceeded"
    with pytest.raises(ConnectionClosed):
        server.recv(PATIENCE)
    assert spend(egress)["usd"] == 2 * cost_of(3000)


@pytest.mark.parametrize(
    "message", ['{"type":"response.steer"}', "[]", CREATE[:-1] + ',"model":"x"}']
)
def test_a_message_that_cannot_be_metered_is_not_passed_on(connect, message):
    client, server = connect("--budget", "5")

    client.send(message)

    assert json.loads(client.recv(PATIENCE))["error"]["code"] == "cannot_meter"
    with pytest.raises(ConnectionClosed):
        server.recv(PATIENCE)


def test_a_response_that_is_cut_costs_an_estimate(connect, egress):
    client, server = connect("--budget", "5")
    client.send(CREATE)
    server.recv(PATIENCE)

    client.close()

    assert egress.audit(1)[0]["estimated"]
    assert cost_of(1000) < spend(egress)["usd"] < cost_of(3100)


def test_a_response_that_goes_on_after_an_error_is_charged(connect, egress):
    client, server = connect("--budget", "5")
    client.send(CREATE)
    server.recv(PATIENCE)
    server.send('{"type":"error"}')
    client.recv(PATIENCE)

    respond(client, server)

    assert spend(egress)["usd"] == cost_of(3000)
