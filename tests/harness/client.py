"""A client of the shared listener that speaks HTTP/1.1 only, and sends exactly what it is given."""

import json
import socket
import ssl
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlsplit

from harness.waiting import PATIENCE
from http1 import Fields, Message, Stream, format_head

Headers = dict[str, str] | Fields


class Response(Message):
    @property
    def status(self) -> int:
        return int(self.start_line.split(" ")[1])

    @property
    def error(self) -> dict:
        """The proxy's own refusal, checked for the shape that every refusal has."""
        assert self.header("Proxy-Status"), f"not a refusal: {self}"
        error = json.loads(self.body)["error"]
        assert error["type"] == "hermes_egress"
        assert error["message"]
        return error

    @property
    def refusal(self) -> tuple[int, str]:
        return self.status, self.error["code"]


class Connection(Stream):
    def __init__(self, connection: socket.socket, host: str):
        super().__init__(connection)
        self.host = host

    def send_request(
        self, method: str, target: str, headers: Headers = (), body: bytes | None = None
    ) -> None:
        fields = list(headers.items() if isinstance(headers, dict) else headers)
        if not any(name.lower() == "host" for name, _ in fields):
            fields.insert(0, ("Host", self.host))
        if body is not None:
            fields.append(("Content-Length", str(len(body))))
        self.send(format_head(f"{method} {target} HTTP/1.1", fields) + (body or b""))

    def response_head(self) -> Response:
        return Response(*self.read_head())

    def response(self) -> Response:
        response = self.response_head()
        self.read_body(response)
        return response

    def read_until_cut(self, response: Response) -> bytes:
        """As much of a body as arrives. It must not look complete."""
        received = bytearray()
        try:
            for piece in self.pieces(response):
                received += piece
        except (EOFError, ConnectionError, ssl.SSLError):
            return bytes(received)
        raise AssertionError("the response looks complete")

    def request(
        self, method: str, target: str, headers: Headers = (), body: bytes | None = None
    ) -> Response:
        self.send_request(method, target, headers, body)
        return self.response_head() if method == "HEAD" else self.response()

    def get(self, target: str = "/", headers: Headers = ()) -> Response:
        return self.request("GET", target, headers)


def strict_context(ca_file: Path) -> ssl.SSLContext:
    """Verifies as Python 3.13 does by default, and tells a cut from a clean close."""
    context = ssl.create_default_context(cafile=ca_file)
    context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    context.set_alpn_protocols(["http/1.1"])
    return context


class Proxy:
    def __init__(
        self,
        address: str,
        ca_file: Path,
        tokens: dict[str, str],
        new_socket: Callable[[], socket.socket],
        cleanup: ExitStack,
    ):
        self.address = address
        self.tokens = tokens  # as they were when this client was made
        self.tls = strict_context(ca_file)
        self._new_socket = new_socket
        self._cleanup = cleanup

    def connect(self, host: str = "") -> Connection:
        """A plain connection to the proxy port."""
        address, _, port = self.address.rpartition(":")
        connection = self._cleanup.enter_context(self._new_socket())
        connection.settimeout(PATIENCE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.connect((address, int(port)))
        return Connection(connection, host)

    def tunnel(
        self,
        host: str,
        port: int = 443,
        server_name: str | None = None,
        headers: Headers = (),
        session: ssl.SSLSession | None = None,
    ) -> Connection:
        """CONNECT, and then TLS inside it."""
        plain = self.connect(f"{host}:{port}")
        plain.send_request("CONNECT", plain.host, headers)
        assert plain.response_head().status == 200
        secured = self.tls.wrap_socket(
            plain.socket,
            server_hostname=server_name or host,
            suppress_ragged_eofs=False,
            session=session,
        )
        self._cleanup.enter_context(secured)
        return Connection(secured, host if port == 443 else plain.host)

    def request(
        self, method: str, url: str, headers: Headers = (), body: bytes | None = None
    ) -> Response:
        """One exchange on a connection of its own, made as a client with a proxy setting would."""
        parts = urlsplit(url)
        if parts.scheme == "https":
            connection = self.tunnel(parts.hostname, parts.port or 443)
            target = url.removeprefix(f"https://{parts.netloc}")
        else:
            connection, target = self.connect(parts.netloc), url
        with closing(connection):
            return connection.request(method, target, headers, body)

    def get(self, url: str, headers: Headers = ()) -> Response:
        return self.request("GET", url, headers)
