"""Fixtures for both ends of a WebSocket, from the `websockets` package."""

import queue
import threading
from contextlib import ExitStack

import pytest
from websockets.sync.client import connect
from websockets.sync.server import serve

from harness.upstream import API, DOCS
from harness.waiting import PATIENCE

OPENAI = "api.openai.com"


@pytest.fixture
def accepted(egress, identity):
    """A WebSocket server in the place of three hosts. Gives its next connection."""
    connections, done = queue.Queue(), threading.Event()

    def hold(connection):
        connections.put(connection)
        done.wait()

    with serve(
        hold,
        "127.0.0.1",
        0,
        ssl=identity.server_context(),
        select_subprotocol=lambda _, offered: offered[0] if offered else None,
        max_size=None,
        open_timeout=PATIENCE,
        close_timeout=1,
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = "{}:{}".format(*server.socket.getsockname())
        egress.pins |= dict.fromkeys([API, DOCS, OPENAI], address)
        yield lambda: connections.get(timeout=PATIENCE)
        done.set()


@pytest.fixture
def dial():
    def open_one(proxy, url: str = f"wss://{API}/", **options):
        options |= {"proxy": f"http://{proxy.address}", "ssl": proxy.tls, "max_size": None}
        return clients.enter_context(connect(url, close_timeout=1, **options))

    with ExitStack() as clients:
        yield open_one
