"""The stand-in provider as the tests use it, and the names that are pinned to it."""

import queue
import socket
import ssl
import threading
from contextlib import suppress

from harness.catalogue import PROVIDER_HOSTS
from harness.waiting import PATIENCE
from http1 import Stream
from provider import Call, Provider, Request

API = "api.acme.test"  # ACME_KEY's host
DOCS = "docs.acme.test"  # allowed, without a key
DENIED = "denied.acme.test"  # pinned like the rest, so that a wrong dial would be seen
PLAIN = "plain.acme.test"  # pinned to the upstream that speaks no TLS

TLS_HOSTS = [
    *(API, DOCS, DENIED),
    *("acme.test", "cdn.acme.test", "eu.cdn.acme.test", "a.b.cdn.acme.test", "evilcdn.acme.test"),
    *("chatgpt.com", "auth.openai.com", "acme.openai.azure.com"),
    *PROVIDER_HOSTS,
]


class HeldCall(Call):
    """A call that the test answers itself, step by step."""

    def __init__(self, stream: Stream, request: Request):
        super().__init__(stream, request)
        self.released = threading.Event()

    def release(self) -> None:
        """Lets the upstream go on to the connection's next request."""
        self.released.set()

    def drop(self) -> None:
        """Closes as a crash would: with no TLS close_notify."""
        self.stream.close()
        self.release()

    def close_cleanly(self) -> None:
        self.stream.socket.setblocking(False)  # send close_notify, but wait for none
        with suppress(ssl.SSLWantReadError, ssl.SSLEOFError):
            self.stream.socket.unwrap()
        self.drop()


class Upstream(Provider):
    """Requests to paths under /held wait for the test, which gets them from `take`."""

    def __init__(self, tls: ssl.SSLContext | None, listener: socket.socket | None = None):
        super().__init__(tls, listener)
        self.hold("/held")
        self._waiting: queue.Queue[HeldCall] = queue.Queue()
        self._held: list[HeldCall] = []

    @property
    def last(self) -> Request:
        assert self.requests, "nothing reached the upstream"
        return self.requests[-1]

    @property
    def last_key(self) -> str:
        """The bearer value of the last request."""
        return (self.last.header("Authorization") or "").removeprefix("Bearer ")

    def hold(self, path: str) -> None:
        self.routes[path] = self._hold

    def take(self) -> HeldCall:
        return self._waiting.get(timeout=PATIENCE)

    def close(self) -> None:
        super().close()
        for call in self._held:
            call.drop()

    def _hold(self, call: Call) -> None:
        held = HeldCall(call.stream, call.request)
        self._held.append(held)
        self._waiting.put(held)
        held.released.wait()
