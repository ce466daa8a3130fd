"""What the stand-ins for Daytona and Vercel share: JSON over HTTP, with a login."""

import json
import re
import sys
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import GeneratorType
from urllib.parse import parse_qsl, urlsplit

from machines import LOGIN

routes = []


def route(method: str, pattern: str):
    """A handler returns JSON, or None for a 404, or yields a stream."""
    return lambda handler: routes.append((method, pattern, handler))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self) -> bytes:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers.get("Transfer-Encoding"):
            chunk = self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]
            body += chunk
            if not chunk:
                break
        return body

    @property
    def json(self) -> dict:
        return json.loads(self.body)

    def answer(self, status: int, pieces, kind="application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in map(str.encode, pieces):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def refuse(self, status: int, code: str) -> None:
        problem = {"code": code, "message": code.replace("_", " ").lower()}
        self.answer(status, [json.dumps({**problem, "error": problem})])

    def serve(self) -> None:
        url, self.body = urlsplit(self.path), self.read_body()
        self.query = dict(parse_qsl(url.query))
        if self.headers["Authorization"] != f"Bearer {LOGIN}":
            return self.refuse(401, "WRONG_LOGIN")
        for method, pattern, handler in routes:
            if method == self.command and (match := re.fullmatch(pattern, url.path)):
                result = handler(self, *match.groups())
                if isinstance(result, GeneratorType):
                    return self.answer(200, result, "text/event-stream")
                if result is None:
                    return self.refuse(404, "NOT_FOUND")
                return self.answer(200, [json.dumps(result)])
        return self.refuse(400, f"NO_STAND_IN_FOR_{self.command}_{url.path}")

    def log_message(self, *_) -> None:
        pass

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve


def report(*_) -> None:
    if not isinstance(sys.exc_info()[1], ConnectionError):
        traceback.print_exc()


def serve() -> None:
    ThreadingHTTPServer.handle_error = report
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
