"""Whatever one sandbox does or meets, another's requests are served."""

import os
import resource
import signal
import socket
import struct
from contextlib import ExitStack, closing, suppress

import pytest
from test_h2_limits import FLOODS

from harness.http2 import dial
from harness.neighbours import Neighbour
from harness.network import IPV4
from harness.processes import kib
from harness.puppet import message, text
from harness.upstream import API, DOCS, Upstream
from harness.waiting import PATIENCE, wait_for

LINGER = (socket.SOL_SOCKET, socket.SO_LINGER)


@pytest.fixture
def pair(egress, proxy):
    """A sandbox to misbehave, and one to be served. Neither's worker may be lost."""
    sandboxes = Neighbour(egress), Neighbour(egress)
    workers = [sandbox.worker for sandbox in sandboxes]
    yield sandboxes
    assert [sandbox.worker for sandbox in sandboxes] == workers


def stall(proxy, count: int, cleanup: ExitStack) -> None:
    """Connects without waiting to be accepted, and sends half a head where that can be done."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < count + 1000:
        pytest.skip(f"this user may not open {count} descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    host, _, port = proxy.address.rpartition(":")
    for _ in range(count):
        client = cleanup.enter_context(socket.socket())
        client.setblocking(False)
        client.setsockopt(*LINGER, struct.pack("ii", 1, 0))  # no port is left in TIME_WAIT
        client.connect_ex((host, int(port)))
        with suppress(OSError):
            client.send(f"CONNECT {DOCS}:443 HTTP/1.1\r\nHost:".encode())


@pytest.mark.memory
def test_10000_stalled_clients_cost_little_and_only_their_own_sandbox(pair):
    flooder, bystander = pair
    before = kib(flooder.worker, "RssAnon")

    with ExitStack() as clients:
        stall(flooder.proxy, 10_000, clients)

        assert bystander.is_served()
        assert kib(flooder.worker, "RssAnon") - before < 32 << 10

    wait_for("room", flooder.is_served)


@pytest.mark.memory
def test_the_shared_listener_serves_beside_10000_stalled_clients(egress, proxy):
    (worker,) = egress.status()["workers"]

    with ExitStack() as clients:
        for _ in range(20):
            stall(proxy, 500, clients)
            assert proxy.get(f"https://{DOCS}/").status == 200  # so those have been accepted

        assert kib(worker, "RssAnon") < 128 << 10


def test_http2_floods_leave_a_neighbour_served(pair):
    flooder, bystander = pair

    for kind in ("resets", "continuations"):
        client = dial(flooder.proxy)
        client.flood(list(FLOODS[kind](client)))

        assert bystander.is_served()
        client.wait_for_close()


def test_a_flood_of_distinct_denied_names_delays_no_neighbours_certificate(egress, pair):
    flooder, bystander = pair
    names = [f"{number}.denied.test" for number in range(600)]  # more than the cache of leaves

    for name in names:
        with closing(flooder.proxy.connect(name)) as connection:
            connection.send_request("CONNECT", f"{name}:443")
            connection.response_head()
    assert bystander.is_served()

    assert flooder.proxy.get(f"https://{names[-1]}/").refusal == (403, "host_not_allowed")
    assert flooder.is_served()


def test_upstreams_that_reset_stall_or_babble_leave_a_neighbour_served(pair, upstream):
    unlucky, bystander = pair
    calls = []
    for _ in range(3):
        connection = unlucky.proxy.tunnel(API)
        connection.send_request("POST", "/held", body=b"")
        calls.append((connection, upstream.take()))
    (reset, resetting), (babbled, babbling), _ = calls

    resetting.stream.socket.setsockopt(*LINGER, struct.pack("ii", 1, 0))
    resetting.drop()
    os.write(babbling.stream.socket.fileno(), bytes(range(256)))  # beneath TLS

    assert reset.response().status == 502
    assert babbled.response().refusal == (502, "upstream_protocol")
    assert bystander.is_served()
    assert unlucky.is_served()


def test_look_ups_that_all_hang_leave_a_neighbours_resolved(egress, network, identity):
    egress.environment["RES_OPTIONS"] = "timeout:30 attempts:5"
    names = [f"{number}.hang.test" for number in range(150)]  # more than the resolver's threads
    network.dns.ignored.update(names)
    network.dns.records[API] = [IPV4]
    egress.serve(allow=["*.hang.test"], upstream={"allow_cidrs": [f"{IPV4}/32"]})
    flooder, bystander = Neighbour(egress), Neighbour(egress)

    for name in names:
        flooder.proxy.connect(name).send_request("GET", f"http://{name}/")
    wait_for("the look-ups", lambda: len(set(network.dns.questions)) >= 8)

    with closing(Upstream(identity.server_context(), network.listen(IPV4, 443))):
        assert bystander.is_served()
    assert len(set(network.dns.questions)) == 8 + 1


def test_a_socket_that_lingers_in_a_links_queue_does_not_block_the_supervisor(egress, proxy, port):
    hostile, bystander = Neighbour(egress), Neighbour(egress)
    worker = hostile.worker
    lingering = socket.create_connection(port.listener.getsockname())
    lingering.setblocking(False)
    with suppress(BlockingIOError):
        for _ in range(1000):
            lingering.send(bytes(1 << 20))
    lingering.setsockopt(*LINGER, struct.pack("ii", 1, 3 * PATIENCE))
    (link,) = (
        path for path in (egress.state / "sandboxes" / hostile.name).rglob("*") if path.is_socket()
    )
    egress.harm_worker(worker, signal.SIGSTOP)
    with lingering, socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as keeper:
        keeper.connect(str(link))
        socket.send_fds(keeper, [b"."], [lingering.fileno()])

    # It is told to close the link when it alone has it: the worker is dead, and not yet replaced.
    with socket.socket(socket.AF_UNIX) as caller:
        caller.connect(str(egress.state / "control.sock"))
        supervisor = egress.status()["pid"]
        os.kill(supervisor, signal.SIGSTOP)
        try:
            caller.sendall(message(5, text(hostile.name.encode())))
            egress.kill_worker(worker)
        finally:
            os.kill(supervisor, signal.SIGCONT)
        caller.settimeout(PATIENCE)

        assert caller.recv(1) == b"\0"
    assert bystander.is_served()
