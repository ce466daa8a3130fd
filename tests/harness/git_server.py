"""A real git server: `git http-backend` behind the stand-in provider, with Basic authentication."""

import os
import subprocess
from pathlib import Path

from provider import Call


class GitServer:
    """Serves a repository, which has one file, to whoever sends the right Authorization."""

    README = "Cloned through the proxy."
    SPEEDY = ("core.compression=0", "core.bigFileThreshold=1m", "core.fsync=none")

    def __init__(self, folder: Path, authorization: str | None, name: str = "project.git"):
        self._folder = folder
        self.path = folder / name
        self._authorization = authorization
        self._environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        self.path.mkdir(parents=True)
        (self.path / "README").write_text(self.README + "\n")
        self._git("init", "--initial-branch=main")
        for setting in (*self.SPEEDY, "http.receivepack=true", "receive.unpackLimit=1"):
            self._git("config", *setting.split("="))
        self._git("add", "README")
        self._git("-c", "user.name=A", "-c", "user.email=a@acme.test", "commit", "-m", "Begin")

    def refs(self) -> set[str]:
        return set(self._git("for-each-ref", "--format=%(refname:short)").decode().split())

    def take_any_push(self) -> None:
        for setting in ("advertisePushOptions", "shallowUpdate"):
            self._git("config", f"receive.{setting}", "true")
        self._git("config", "receive.denyCurrentBranch", "ignore")

    def add_branches(self, count: int) -> None:
        commit = "commit refs/heads/b{0}\ncommitter A <a@acme.test> {0} +0000\ndata 0\n\n"
        self._git(
            "fast-import", "--quiet", stdin="".join(map(commit.format, range(count))).encode()
        )

    def __call__(self, call: Call) -> None:
        body, request = call.read_body(), call.request
        if request.header("Authorization") != self._authorization:
            call.reply(b"", 401, [("WWW-Authenticate", 'Basic realm="git"')])
            return
        variables = {
            "GIT_PROJECT_ROOT": str(self._folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.header("Git-Protocol") or "",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.target.partition("?")[2],
            "CONTENT_TYPE": request.header("Content-Type") or "",
            "HTTP_CONTENT_ENCODING": request.header("Content-Encoding") or "",
        }
        output = self._git("http-backend", stdin=body, variables=variables)
        head, _, content = output.partition(b"\r\n\r\n")
        call.reply(content, fields=[line.split(": ", 1) for line in head.decode().split("\r\n")])

    def _git(self, *arguments: str, stdin: bytes = b"", variables: dict | None = None) -> bytes:
        return subprocess.check_output(
            ["git", *arguments],
            cwd=self.path,
            env=self._environment | (variables or {}),
            input=stdin,
        )
