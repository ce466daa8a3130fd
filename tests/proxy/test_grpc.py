"""gRPC between grpcio's client and grpcio's server. Messages are plain bytes."""

import os
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from harness.keys import ACME_KEY
from harness.upstream import API
from harness.waiting import PATIENCE

Code = grpc.StatusCode
MASKED = ACME_KEY[:4].ljust(len(ACME_KEY), "*")
NO_SIZE_LIMIT = [("grpc.max_receive_message_length", -1)]

UNCONFIGURED_CLIENT = f"""
import grpc, os
channel = grpc.secure_channel("{API}:443", grpc.ssl_channel_credentials())
metadata = [("authorization", "Bearer " + os.environ["ACME_KEY"])]
print(channel.unary_unary("/acme/Echo")(b"hello", metadata=metadata).decode())
"""


class Service(grpc.GenericRpcHandler):
    """Answers every method with `behaviour`, which takes the requests and yields the replies."""

    def __init__(self):
        self.metadata: list[dict] = []
        self.behaviour = lambda requests, context: requests

    def service(self, details):
        self.metadata.append(dict(details.invocation_metadata))
        return grpc.stream_stream_rpc_method_handler(self.behaviour)


@pytest.fixture
def service(egress, identity):
    handler = Service()
    pair = identity.key.read_bytes(), identity.certificate.read_bytes()
    with ThreadPoolExecutor(4) as threads:
        server = grpc.server(threads, [handler], options=NO_SIZE_LIMIT)
        port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
        egress.pins[API] = f"127.0.0.1:{port}"
        server.start()
        handler.crash = lambda: server.stop(None).wait()
        yield handler
        handler.crash()


@pytest.fixture
def channel(service, egress, proxy, monkeypatch):
    for name in ("no_proxy", "no_grpc_proxy"):
        monkeypatch.delenv(name, raising=False)
    trust = grpc.ssl_channel_credentials((egress.state / "ca.crt").read_bytes())
    options = [("grpc.http_proxy", f"http://{proxy.address}"), *NO_SIZE_LIMIT]
    with grpc.secure_channel(f"{API}:443", trust, options) as opened:
        yield opened


@pytest.fixture
def options(token):
    return {"metadata": [("authorization", f"Bearer {token}")], "timeout": PATIENCE}


def failure_of(call) -> grpc.RpcError:
    with pytest.raises(grpc.RpcError) as raised:
        call()
    return raised.value


def test_a_unary_call_has_its_token_swapped_and_gets_its_trailers(service, channel, options):
    def behaviour(requests, context):
        context.send_initial_metadata([("x-first", "1")])
        context.set_trailing_metadata([("x-last-bin", b"\0\xff")])
        yield next(requests)[::-1]

    service.behaviour = behaviour
    message = bytes(range(256)) * 20_000

    reply, call = channel.unary_unary("/acme/Call").with_call(message, **options)

    assert reply == message[::-1]
    assert service.metadata[0]["authorization"] == f"Bearer {ACME_KEY}"
    assert ("x-first", "1") in call.initial_metadata()
    assert ("x-last-bin", b"\0\xff") in call.trailing_metadata()


def test_thousands_of_small_messages_stream_up_and_down(service, channel, options):
    messages = [b"%d" % number for number in range(2000)]

    service.behaviour = lambda requests, _: iter([b",".join(requests)])
    joined = channel.stream_unary("/acme/Join")(iter(messages), **options)
    service.behaviour = lambda requests, _: iter(next(requests).split(b","))

    assert list(channel.unary_stream("/acme/Split")(joined, **options)) == messages


def test_both_directions_stream_turn_by_turn(channel, options):
    outbox = queue.Queue()
    replies = channel.stream_stream("/acme/Talk")(iter(outbox.get, None), **options)

    for turn in (b"one", b"2", b""):
        outbox.put(turn)
        assert next(replies) == turn

    outbox.put(None)
    assert (list(replies), replies.code()) == ([], Code.OK)


def test_an_error_of_trailers_only_arrives_with_its_key_masked(service, channel, options):
    service.behaviour = lambda _, context: context.abort(Code.NOT_FOUND, f"not for {ACME_KEY}")

    error = failure_of(lambda: channel.unary_unary("/acme/Call")(b"", **options))

    assert error.code() == Code.NOT_FOUND
    assert error.details() == f"not for {MASKED}"


@pytest.mark.parametrize("coding", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_compressed_messages_pass_until_one_holds_a_key(egress, service, channel, options, coding):
    def behaviour(requests, context):
        context.set_compression(coding)
        for request in requests:
            if request.startswith(b"plain"):
                context.disable_next_message_compression()
            yield request.replace(b"KEY", ACME_KEY.encode())

    service.behaviour, outbox = behaviour, queue.Queue()
    replies = channel.stream_stream("/acme/Talk")(iter(outbox.get, None), **options)
    large = os.urandom(100_000).hex().encode()

    for message in (bytes(5000), large, b"", b"plain KEY", bytes(5000)):
        outbox.put(message)
        assert next(replies) == message.replace(b"KEY", MASKED.encode())
    outbox.put(b"KEY" + bytes(5000))

    assert failure_of(lambda: next(replies)).code() == Code.INTERNAL
    outbox.put(None)
    assert egress.audit(1)[0]["code"] == "response_withheld"


def test_a_client_that_cancels_ends_the_call_at_the_server(service, channel, options):
    ended = threading.Event()

    def behaviour(_, context):
        context.add_callback(ended.set)
        yield b"first"
        ended.wait(2 * PATIENCE)

    service.behaviour = behaviour
    replies = channel.unary_stream("/acme/Watch")(b"", metadata=options["metadata"])
    assert next(replies) == b"first"

    replies.cancel()

    assert ended.wait(PATIENCE)


@pytest.mark.parametrize("how", ["cancels", "stops"])
def test_a_server_that_breaks_off_fails_the_call(service, channel, options, how):
    contexts, outbox = queue.Queue(), queue.Queue()
    service.behaviour = lambda requests, context: contexts.put(context) or requests
    replies = channel.stream_stream("/acme/Talk")(iter(outbox.get, None), **options)
    outbox.put(b"first")
    assert next(replies) == b"first"

    contexts.get().cancel() if how == "cancels" else service.crash()

    code = failure_of(lambda: next(replies)).code()
    outbox.put(None)
    assert code == (Code.CANCELLED if how == "cancels" else Code.UNAVAILABLE)


def test_a_refusal_reaches_a_grpc_client_with_its_reason(service, channel):
    foreign = [("authorization", "Bearer somebody-elses")]

    error = failure_of(lambda: channel.unary_unary("/acme/Call")(b"", PATIENCE, foreign))

    assert error.code() == Code.PERMISSION_DENIED
    assert "foreign_credential" in error.details()
    assert "foreign_keys: allow" in error.details()
    assert service.metadata == []


@pytest.mark.heavy
def test_a_client_in_a_sandbox_needs_no_setup(service, egress, proxy, sandboxes, large_image):
    sandboxes.image = large_image

    assert egress(*sandboxes.arguments("python3", "-c", UNCONFIGURED_CLIENT)).stdout == "hello\n"
    assert service.metadata[-1]["authorization"] == f"Bearer {ACME_KEY}"
